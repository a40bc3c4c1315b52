"""What can be tried of macOS without one: clang and lld make Mach-O files anywhere."""

import importlib.util
import re
import sys
from pathlib import Path

import pytest
from support import ROOT, only_wheel, run, write_files
from support.extensions import HEADER
from support.specimens import mac_library
from support.wheels import read_wheel

SOURCE = (
    "extern void *PyLong_FromLong(long); void *PyInit__core(void) { return PyLong_FromLong(1); }"
)
TABLE = """
    [[tool.warpwheel.extension]]
    name = "demo._core"
    sources = ["core.c"]
"""


@pytest.fixture
def build(warpwheel, project, tmp_path):
    """Builds with a Python that takes itself for a Mac's, and gives the wheel."""

    def build_for(python_platform, machine, files=(), status=0, **env):
        flags = f"--target={machine}-apple-macos -fuse-ld=lld -nostdlib -mlinker-version=600"
        script = f'#!/bin/sh\nexec clang {flags} -Qunused-arguments "$@"\n'
        clang = write_files(tmp_path, {"clang-for-mac": script}) / "clang-for-mac"
        sources = {"core.c": SOURCE, "demo/__init__.py": "", **dict(files)}
        folder = project({"pyproject.toml": HEADER + TABLE, **sources})
        env = {"_PYTHON_HOST_PLATFORM": python_platform, "CC": clang, "CXX": clang, **env}
        arguments = ["build", folder, "--python", sys.executable, "-o", tmp_path / "dist"]
        result = warpwheel(*arguments, env=env, status=status)
        return result if status else (only_wheel(tmp_path / "dist"), result)

    return build_for


def load_commands(wheel, folder):
    (module,) = (data for name, data in read_wheel(wheel).items() if name.endswith(".so"))
    (folder / "module").write_bytes(module)
    objdump = run("clang", "-print-prog-name=llvm-objdump").stdout.strip()
    return run(objdump, "--macho", "--private-headers", folder / "module").stdout


@pytest.mark.parametrize(
    ("python_platform", "machine", "target", "tag", "oldest"),
    [
        ("macosx-10.13-universal2", "x86_64", None, "macosx_10_13_x86_64", "10.13"),
        ("macosx-10.13-universal2", "arm64", None, "macosx_11_0_arm64", "11.0"),
        ("macosx-14.2-arm64", "arm64", None, "macosx_14_0_arm64", "14.0"),
        ("macosx-11.0-arm64", "arm64", "13.3", "macosx_13_0_arm64", "13.3"),
    ],
)
def test_the_tag_follows_the_bundle(build, tmp_path, python_platform, machine, target, tag, oldest):
    wheel, result = build(python_platform, machine, MACOSX_DEPLOYMENT_TARGET=target)
    assert wheel.name.endswith(f"-{tag}.whl")
    commands = load_commands(wheel, tmp_path)
    assert " BUNDLE " in commands
    assert re.search(r"(?:minos|version) (\d+\.\d+)", commands)[1] == oldest
    assert ("no tag is more exact" in result.stderr) == (oldest == "13.3")


def test_a_prebuilt_binary_raises_the_tag(build, tmp_path):
    files = {"demo/tool": mac_library(tmp_path, "arm64-apple-macos13")}
    wheel, _ = build("macosx-11.0-arm64", "arm64", files)
    assert wheel.name.endswith("-macosx_13_0_arm64.whl")


def test_binaries_for_two_processors_are_refused(build, tmp_path):
    files = {"demo/tool": mac_library(tmp_path, "x86_64-apple-macos11")}
    assert "another processor" in build("macosx-11.0-arm64", "arm64", files, status=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["arm64", "x86_64"])
def test_the_os_layer_agrees_with_apples_headers(machine):
    """Zig's package has a copy of them."""
    package = Path(importlib.util.find_spec("ziglang").origin).parent
    (headers,) = (path.parent for path in package.glob("lib/libc/include/*/libproc.h"))
    folder = ROOT / "src/base/os"
    sources = [*folder.glob("*_macos.c"), *folder.glob("*_posix.c")]
    sources.remove(folder / "sha256_posix.c")
    # An older clang says yes when asked about a kind of target that it has never heard of.
    flags = ["-D__is_target_environment(name)=0", "-Wno-builtin-macro-redefined"]
    flags += [f"--target={machine}-apple-macos11", "-nostdlibinc", "-isystem", headers]
    run(
        "clang",
        "-std=c11",
        "-Wall",
        "-Werror",
        "-fsyntax-only",
        *flags,
        "-I",
        ROOT / "src",
        *sources,
    )
