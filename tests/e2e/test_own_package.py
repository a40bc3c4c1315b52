"""warpwheel's own wheel and sdist."""

import sys

import pytest
from support import ROOT, copy_example, run


def test_the_wheel_installs_a_working_program(own_wheels, venv, warpwheel):
    (wheel,) = own_wheels.glob("warpwheel-*.whl")
    run("twine", "check", "--strict", wheel)
    environment = venv()
    environment.pip("install", "--find-links", own_wheels, "warpwheel")

    version = warpwheel("--version").stdout
    alone = {"WARPWHEEL": None, "PATH": environment.bin}
    assert wheel.name.split("-")[1] in version
    assert run(environment.bin / "warpwheel", "--version", env=alone).stdout == version
    assert run(environment.python, "-m", "warpwheel", "--version", env=alone).stdout == version
    assert {"ninja", "patchelf"} <= {path.name for path in environment.bin.iterdir()}


@pytest.mark.slow
def test_pip_installs_it_from_its_sdist(registries, venv, tmp_path):
    run(sys.executable, "-m", "build", "--sdist", "-o", tmp_path / "dist", ROOT)
    (sdist,) = (tmp_path / "dist").iterdir()
    run("twine", "check", "--strict", sdist)
    environment = venv()
    environment.pip("install", sdist)

    source = copy_example("cuda-extension", tmp_path / "example")
    program = environment.bin / "warpwheel"
    run(program, "build", source, "--arch", "9.0", "--python", environment.python)
    environment.install(*(source / "dist").iterdir())
    assert environment.run("import saxpy; print(saxpy.saxpy(1, [], []))") == "[]"
