import pytest
from support.narrowing import FLAGS


@pytest.fixture
def compile_main(warpwheel, tmp_path):
    def compile_with(*flags, options=(), compiler="g++", source="main.cpp", status=0):
        command = (compiler, *FLAGS, *flags, "-c", source, "-o", "main.o")
        return warpwheel("cc", "-v", *options, "--", *command, cwd=tmp_path, status=status)

    return compile_with
