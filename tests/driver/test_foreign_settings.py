"""With another backend, each key of `[tool.warpwheel]` is obeyed or refused."""

import ctypes
import zipfile

import pytest
from support import only_wheel, write_files
from support.machine import toolkit
from support.matrices import scripted
from support.packages import reporter
from support.wheels import link

DEFAULTS = "[tool.warpwheel.defaults]\n"


def test_a_library_in_uses_reaches_the_backend(builder, warpwheel, project, tmp_path):
    prefix = tmp_path / "thing"
    link(prefix / "lib/libthing.so", "int thing(void) { return 40; }")
    description = f"Name: thing\nDescription: -\nVersion: 1\nCflags: -I{prefix}/include\n"
    description += f"Libs: -L{prefix}/lib -lthing\n"
    write_files(prefix, {"include/thing.h": "int thing(void);", "thing.pc": description})
    files = scripted(DEFAULTS + 'when.linux.uses = ["pkg:thing"]')
    files["value.c"] = "#include <thing.h>\nint value(void) { return thing() + 2; }"
    folder = project(files)
    env = {"PKG_CONFIG_PATH": prefix, "LDFLAGS": "-lthing", "TRACE": builder.trace}
    warpwheel("build", folder, env=env)
    (prefix / "lib/libthing.so").unlink()
    with zipfile.ZipFile(only_wheel(folder / "dist")) as wheel:
        wheel.extractall(tmp_path / "site")
    assert ctypes.CDLL(tmp_path / "site/demo/libvalue.so").value() == 42


def test_a_part_of_the_toolkit_is_looked_for(warpwheel, project, tmp_path):
    folder = project(reporter(tables=DEFAULTS + 'uses = ["cuda:cutensor"]'))
    env = {"CUDA_HOME": toolkit(tmp_path / "cuda", "13.0.1")}
    assert "cutensor.h" in warpwheel("build", folder, "--offline", env=env, status=1).stderr
    write_files(env["CUDA_HOME"], {"include/cutensor.h": "", "lib64/libcutensor.so": ""})
    assert "CUDA 13.0" in warpwheel("build", folder, "--offline", env=env).stderr


def test_an_option_is_set_and_forces_its_back_end(warpwheel, project, tmp_path):
    table = """
        [tool.warpwheel]
        options.gpu = { backend = "cuda" }
        when.cuda.local-version = "gpu"
    """
    folder = project(reporter(tables=table))
    env = {"CUDA_HOME": toolkit(tmp_path / "cuda", "13.0.1")}
    assert "+gpu" not in warpwheel("build", folder, env=env).stdout
    assert "+gpu" in warpwheel("build", folder, "-C", "warpwheel.gpu=on", env=env).stdout


@pytest.mark.parametrize(
    ("line", "flags", "key"),
    [
        ('exclude = ["*.key"]', [], "exclude"),
        ('when.linux.build-type = "Debug"', [], "build-type"),
        ('defaults.nvcc-flags = ["-G"]', [], "defaults.nvcc-flags"),
        ('defaults.when.cuda.defines = ["A"]', [], "defaults.defines"),
        ('defaults.uses = ["openmp"]', [], 'uses = "openmp"'),
        ('extension = [{ name = "m", sources = ["m.c"] }]', [], "extension"),
        ("", ["-C", "warpwheel.build-type=Debug"], "build-type"),
        ("", ["-C", "warpwheel.defaults.c-flags=-g"], "defaults.c-flags"),
    ],
)
def test_a_key_without_effect_is_refused(warpwheel, project, line, flags, key):
    folder = project(reporter(tables=f"[tool.warpwheel]\n{line}"))
    assert f"`{key}` has no effect" in warpwheel("build", folder, *flags, status=2).stderr
