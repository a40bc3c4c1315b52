"""Each way to install warpwheel gives a program that builds a wheel outside the checkout."""

import os
import platform
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support import ROOT, copy_example, only_wheel, run
from support.extensions import answer_of, demo

SHARED = (
    "bash-completion/completions/warpwheel",
    "fish/vendor_completions.d/warpwheel.fish",
    "man/man1/warpwheel.1",
    "warpwheel/schema.json",
    "zsh/site-functions/_warpwheel",
)


def assert_builds(program, project, *tool_folders):
    """With nothing on `PATH` but a C compiler and `tool_folders`."""
    tools = project({}, name="tools")
    tools.mkdir()
    for name in ("cc", "c++", "gcc", "g++", "as", "ld"):
        (tools / name).symlink_to(shutil.which(name))
    env = {"WARPWHEEL": None, "PATH": os.pathsep.join(map(str, [tools, *tool_folders]))}
    folder = project(demo())
    run(program, "build", "--python", sys._base_executable, cwd=folder, env=env)
    assert answer_of(only_wheel(folder / "dist")) == 42


def test_the_wheel_installs_a_working_program(own_wheels, venv, warpwheel, project):
    (wheel,) = own_wheels.glob("warpwheel-*.whl")
    run("twine", "check", "--strict", wheel)
    environment = venv()
    environment.pip("install", "--find-links", own_wheels, "warpwheel")

    version = warpwheel("--version").stdout
    alone = {"WARPWHEEL": None, "PATH": environment.bin}
    assert wheel.name.split("-")[1] in version
    assert run(environment.python, "-m", "warpwheel", "--version", env=alone).stdout == version
    assert {"ninja", "patchelf"} <= {path.name for path in environment.bin.iterdir()}
    assert all((environment.path / "share" / name).stat().st_size for name in SHARED)
    assert_builds(environment.bin / "warpwheel", project)


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="the notices are Debian's")
def test_the_wheel_has_the_notices(own_wheels):
    with zipfile.ZipFile(next(own_wheels.glob("warpwheel-*.whl"))) as wheel:
        texts = {
            Path(n).name: wheel.read(n).decode() for n in wheel.namelist() if "/licenses/" in n
        }
    assert "not found" not in texts["NOTICES.md"]
    for package in ("libarchive", "libdeflate", "libjansson", "liblzma", "libssl", "libzstd"):
        assert "Copyright" in texts[f"{package}-dev.txt"]


def test_uv_installs_it_as_a_tool(own_wheels, project, tmp_path):
    env = {"UV_TOOL_DIR": tmp_path / "uv", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    sources = ("--no-cache", "--no-index", "--find-links", own_wheels)
    run("uv", "tool", "install", *sources, "--python", sys.executable, "warpwheel", env=env)
    assert_builds(tmp_path / "bin/warpwheel", project)


def make(target, *variables):
    run("make", "-C", ROOT, target, "SETUP=0", f"VENV={sys.prefix}", *variables)


@pytest.mark.slow
def test_make_install(project, tmp_path):
    prefix = tmp_path / "a prefix"
    make("install", f"PREFIX={prefix}")
    for name in (*SHARED, "licenses/warpwheel/NOTICES.md"):
        assert (prefix / "share" / name).stat().st_size
    assert_builds(prefix / "bin/warpwheel", project, Path(shutil.which("ninja")).parent)


@pytest.mark.slow
def test_the_manylinux_wheel_needs_nothing_of_the_system(own_wheels, venv, project, tmp_path):
    make("wheel", f"DIST={tmp_path}")
    wheel = only_wheel(tmp_path)
    assert wheel.match(f"*-py3-none-*manylinux_2_17_{platform.machine()}.whl")
    assert "requires no external shared libraries" in " ".join(
        run("auditwheel", "show", wheel).stdout.split()
    )
    environment = venv()
    environment.pip("install", "--find-links", own_wheels, wheel)
    assert "NEEDED" not in run("readelf", "-d", environment.bin / "warpwheel").stdout
    assert_builds(environment.bin / "warpwheel", project)


@pytest.mark.slow
def test_pip_installs_it_from_git(registries, venv, project):
    environment = venv()
    environment.pip("install", f"git+{ROOT.as_uri()}")
    assert_builds(environment.bin / "warpwheel", project)


@pytest.mark.slow
def test_pip_installs_it_from_its_sdist(registries, venv, tmp_path):
    make("sdist", f"DIST={tmp_path / 'dist'}")
    (sdist,) = (tmp_path / "dist").iterdir()
    run("twine", "check", "--strict", sdist)
    environment = venv()
    environment.pip("install", sdist)

    source = copy_example("cuda-extension", tmp_path / "example")
    program = environment.bin / "warpwheel"
    run(program, "build", source, "--arch", "9.0", "--python", environment.python)
    environment.install(*(source / "dist").iterdir())
    assert environment.run("import saxpy; print(saxpy.saxpy(1, [], []))") == "[]"


def test_a_cmake_that_cannot_start_is_asked_for(project):
    """As pip's own launcher for it cannot, in an isolated build."""
    tools = project({"cmake": "#!/bin/sh\nexit 1\n", "ninja": "#!/bin/sh\n"})
    code = "import bootstrap; print(*bootstrap.get_requires_for_build_wheel())"
    asked = run(sys.executable, "-B", "-c", code, cwd=ROOT / "packaging", env={"PATH": tools})
    assert asked.stdout == "cmake\n"


def test_an_sdist_that_cannot_be_finished_has_no_name(tmp_path):
    command = (sys.executable, "-B", ROOT / "packaging/bootstrap.py", "--sdist", tmp_path)
    result = run("sh", "-c", 'ulimit -f 64; exec "$@"', "sh", *command, status=1)
    assert "File too large" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not Path("/etc/debian_version").exists(), reason="the command is Debian's")
def test_missing_libraries_get_one_command(project):
    root = project({f"lib/lib{name}.a": "" for name in ("archive", "lzma", "z", "zstd", "crypto")})
    confined = (f"-DCMAKE_FIND_ROOT_PATH={root}", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY")
    result = run("cmake", "-S", ROOT, "-B", root / "build", "-G", "Ninja", *confined, status=1)
    assert " sudo apt-get install libdeflate-dev libjansson-dev\n" in result.stderr
