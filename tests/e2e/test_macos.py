"""What can be tried of macOS without one: clang and lld make Mach-O files anywhere."""

import importlib.util
import re
import sys
from pathlib import Path

import pytest
from support import ROOT, only_wheel, run, write_files
from support.extensions import HEADER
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


def program_for(folder, target):
    path = folder / target
    flags = ["-fuse-ld=lld", "-nostdlib", "-mlinker-version=600", "-dynamiclib", "-o", path]
    run("clang", f"--target={target}", *flags, "-x", "c", "-", input="int one = 1;")
    return path.read_bytes()


def test_a_prebuilt_binary_raises_the_tag(build, tmp_path):
    files = {"demo/tool": program_for(tmp_path, "arm64-apple-macos13")}
    wheel, _ = build("macosx-11.0-arm64", "arm64", files)
    assert wheel.name.endswith("-macosx_13_0_arm64.whl")


def test_binaries_for_two_processors_are_refused(build, tmp_path):
    files = {"demo/tool": program_for(tmp_path, "x86_64-apple-macos11")}
    assert "another processor" in build("macosx-11.0-arm64", "arm64", files, status=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["aarch64", "x86_64"])
def test_the_os_layer_compiles_and_links_against_apples_headers(tmp_path, machine):
    """Zig's package has those headers, and a list of what macOS's C library exports."""
    zig = Path(importlib.util.find_spec("ziglang").origin).with_name("zig")
    sources = [
        path
        for path in (ROOT / "src/base").rglob("*.c")
        if not re.search(r"_(linux|windows)$|^(sha256|hash|embedded)", path.stem)
    ]
    flags = ["-std=c11", "-O0", "-Wall", "-Werror", "-fno-sanitize=all", f"-I{ROOT / 'src'}"]
    caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), tmp_path)
    output = tmp_path / "base.dylib"
    run(
        zig,
        "cc",
        "-target",
        f"{machine}-macos",
        *flags,
        "-shared",
        "-o",
        output,
        *sources,
        env=caches,
    )
    assert b"_os_memory_available" in output.read_bytes()
