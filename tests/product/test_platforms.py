"""The cross-builds: the Windows program under Wine, and the aarch64 one under qemu-user."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from support import ROOT, only_wheel, run, write_files
from support.specimens import cuda_object, gencodes, library, link, pack
from support.wheels import read_wheel
from support.wine import compile_for_windows, windows_program

pytestmark = pytest.mark.slow

UNIT_TESTS = sorted(path.stem for path in (ROOT / "tests").glob("*/test_*.c"))
AARCH64 = ROOT / "build/aarch64"
ODD_NAME = "sp ace é日😀"
WINDOWS_TAG = "cp312-cp312-win_amd64"
MODULE = "__declspec(dllexport) void *PyInit__core(void) { return 0; }\n"


def on_aarch64(program, *arguments, **options):
    env = {"QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu", "UNIT_EMULATOR": "qemu-aarch64"}
    return run("qemu-aarch64", AARCH64 / program, *arguments, env=env, **options)


@pytest.fixture(params=["windows", "aarch64"])
def foreign(request):
    """Runs the program of another platform."""
    if request.param == "windows":
        return request.getfixturevalue("wine").warpwheel
    return lambda *arguments, **options: on_aarch64("warpwheel", *arguments, **options)


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_unit_tests_pass_on_windows(wine, name):
    result = wine.run(windows_program().with_name(f"{name}.exe"), cwd=ROOT)
    assert re.search(r"PASSED +\] \d+ test", result.stderr)


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_unit_tests_pass_on_aarch64(name):
    assert re.search(r"PASSED +\] \d+ test", on_aarch64(name, cwd=ROOT).stderr)


def test_the_windows_program_needs_only_the_systems_libraries():
    headers = run("x86_64-w64-mingw32-objdump", "-p", windows_program()).stdout
    needed = {name.lower() for name in re.findall(r"DLL Name: (\w+)\.dll", headers)}
    assert {"kernel32"} <= needed <= {"advapi32", "bcrypt", "kernel32", "msvcrt", "ntdll", "psapi"}


# As vcpkg's toolchain file does it, for a triplet whose libraries are there already.
VCPKG = """
    set(CMAKE_SYSTEM_NAME Windows)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    set(CMAKE_PREFIX_PATH ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/debug)
    if(NOT DEFINED CMAKE_BUILD_TYPE OR CMAKE_BUILD_TYPE STREQUAL Debug)
      list(REVERSE CMAKE_PREFIX_PATH)
    endif()
"""


def test_the_project_configures_for_clang_cl_with_vcpkgs_layout(tmp_path):
    names = {"archive", "deflatestatic", "jansson", "lzma", "zlib", "zstd"}
    libraries = {f"{kind}lib/{name}.lib": "" for name in names for kind in ("", "debug/")}
    vcpkg = write_files(tmp_path, {"vcpkg.cmake": VCPKG, "include/jansson.h": "", **libraries})
    clang_cl = Path(shutil.which("clang")).resolve().with_name("clang-cl")
    build = ("-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja")
    run("cmake", *build, "--toolchain", vcpkg / "vcpkg.cmake", env={"CC": clang_cl})
    commands = run("ninja", "-C", tmp_path / "build", "-t", "commands", "warpwheel").stdout
    assert set(re.findall(rf"{re.escape(str(vcpkg))}/lib/(\w+)\.lib", commands)) == names
    assert " -MT " in commands and " -O2 " in commands and "/debug/" not in commands
    assert "process_windows.c" in commands and "_posix.c" not in commands


def test_pip_installs_the_windows_wheel(wine, warpwheel, tmp_path):
    wheel = only_wheel(windows_program().parent)
    assert wheel.name.endswith("-py3-none-win_amd64.whl")
    warpwheel("check", wheel)
    run(sys.executable, "-m", "twine", "check", "--strict", wheel)
    flags = ["--no-deps", "--platform", "win_amd64", "--target", tmp_path]
    run(sys.executable, "-m", "pip", "install", *flags, wheel)
    installed = wine.run(tmp_path / "bin/warpwheel.exe", "--version")
    assert installed.stdout == warpwheel("--version").stdout


def test_pack_and_unpack_give_the_same_bytes(foreign, warpwheel, tmp_path):
    files = {
        f"demo/{ODD_NAME}.txt": "a\r\nb\n\x1a",
        "demo/" + "long/" * 70 + "deep.txt": "",
        "demo/large.txt": "".join(f"{number * number}\n" for number in range(600_000)),
        "demo/libone.so": library(tmp_path / "libone.so", "int one(void) { return 1; }"),
        "demo-1.0.data/scripts/tool": "#!python\n",
    }
    source = pack(tmp_path / ODD_NAME, files)
    for name, program in (("here", warpwheel), ("there", foreign)):
        program("unpack", source, "-o", tmp_path / name / "tree")
        program("pack", tmp_path / name / "tree/demo-1.0", "-o", tmp_path / name)
    here, there = only_wheel(tmp_path / "here"), only_wheel(tmp_path / "there")
    assert read_wheel(there)[f"demo/{ODD_NAME}.txt"] == b"a\r\nb\n\x1a"
    assert here.read_bytes() == there.read_bytes()


@pytest.fixture(scope="module")
def specimens(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specimens")
    kernel = cuda_object(folder, "fill", *gencodes("sm_80", "compute_80"), "-Xfatbin=-compress-all")
    module = compile_for_windows(folder / "_core.pyd", MODULE, "-shared")
    torchy = "void _ZN3c104WarnEv(void); void f(void) { _ZN3c104WarnEv(); }"
    linux = {
        "demo/libfill.so": link(folder / "libfill.so", kernel),
        "demo/libtorchy.so": library(folder / "libtorchy.so", torchy),
    }
    return {
        "linux": pack(folder / "linux", linux),
        "windows": pack(folder / "windows", {"demo/_core.pyd": module}, tag=WINDOWS_TAG),
        "faulty": pack(
            folder / "faulty",
            {"demo/_core.pyd": module, f"demo/{ODD_NAME}": ""},
            record=lambda text: text.replace("sha256=", "sha256=x"),
        ),
    }


@pytest.mark.parametrize("kind", ["linux", "windows", "faulty"])
def test_inspect_and_check_say_the_same(foreign, warpwheel, specimens, kind):
    wheel = specimens[kind]
    for command in ("inspect --all", "inspect --json", "check --gpu 9.0", "check --json"):
        here, there = (
            program(*command.split(), wheel.name, cwd=wheel.parent, status=None)
            for program in (warpwheel, foreign)
        )
        assert wheel.name in here.stdout + here.stderr
        assert (there.returncode, there.stdout) == (here.returncode, here.stdout)
        assert there.stderr == here.stderr
    assert kind != "faulty" or not json.loads(there.stdout)["wheels"][0]["passed"]


@pytest.mark.parametrize("tag", [WINDOWS_TAG, "cp312-cp312-manylinux_2_28_x86_64"])
def test_merge_gives_the_same_bytes(foreign, warpwheel, tmp_path, tag):
    inputs = []
    for major in (12, 13):
        code = f"int major = {major};\n"
        if tag == WINDOWS_TAG:
            module = compile_for_windows(tmp_path / f"{major}/_core.pyd", code + MODULE, "-shared")
        else:
            code += "void *PyInit__core(void) { return 0; }"
            module = library(tmp_path / f"{major}/_core.so", code)
        files = {f"demo/{module.name}": module, f"demo/{ODD_NAME}.txt": "shared"}
        inputs.append(pack(tmp_path, files, tag=tag, version=f"1.0+cu{major}0"))
    warpwheel("merge", *inputs, "-o", tmp_path / "here")
    foreign("merge", *inputs, "-o", tmp_path / "there")
    here, there = only_wheel(tmp_path / "here"), only_wheel(tmp_path / "there")
    assert {f"demo/cu{major}/{module.name}" for major in (12, 13)} <= read_wheel(there).keys()
    assert here.read_bytes() == there.read_bytes()


def test_windows_prints_utf8_and_bare_line_feeds(wine, tmp_path):
    command = [wine.loader, windows_program(), "unpack", pack(tmp_path).name, "-o", ODD_NAME]
    result = subprocess.run(command, env=wine.environment(), cwd=tmp_path, capture_output=True)
    assert result.stdout == f"{ODD_NAME}/demo-1.0\n".encode()


@pytest.mark.parametrize("name", ["demo/nul.py", "demo/file.py:stream", "demo/__INIT__.py"])
def test_windows_unpacks_nothing_of_a_wheel_with_a_name_it_cannot_hold(wine, tmp_path, name):
    wheel = pack(tmp_path, {name: "text"})
    result = wine.warpwheel("unpack", wheel, "-o", tmp_path / "out", status=1)
    assert re.search("does not allow that name|file exists", result.stderr)
    assert list((tmp_path / "out").iterdir()) == []


HOLDER = r"""
    #include <stdio.h>
    #include <windows.h>
    int main(int argc, char **argv) {
        CreateFileA(argv[1], GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
        puts("holding");
        fflush(stdout);
        return getchar() == EOF ? 0 : 1;
    }
"""


def test_windows_keeps_a_wheel_that_another_program_will_not_share(wine, tmp_path):
    zipfile.ZipFile(pack(tmp_path / "new")).extractall(tmp_path / "tree")
    old = pack(tmp_path / "out", {"demo/old.py": ""})
    before = old.read_bytes()
    command = [wine.loader, compile_for_windows(tmp_path / "holder.exe", HOLDER), old.name]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=wine.environment(), cwd=old.parent, **pipes) as holder:
        assert holder.stdout.readline().strip() == b"holding"
        result = wine.warpwheel("pack", tmp_path / "tree", "-o", old.parent, status=1)
    assert "close any program that has it open" in result.stderr
    assert list(old.parent.iterdir()) == [old] and old.read_bytes() == before
    wine.warpwheel("pack", tmp_path / "tree", "-o", old.parent)
    assert "demo/old.py" not in read_wheel(old)


# It ignores Ctrl-C and starts a copy of itself, which writes to a file for as long as it lives.
STUBBORN = r"""
    #include <process.h>
    #include <stdio.h>
    #include <windows.h>
    int main(int argc, char **argv) {
        SetConsoleCtrlHandler(NULL, TRUE);
        if (argc == 1)
            return _spawnl(_P_WAIT, argv[0], "stubborn", "beat", NULL);
        FILE *beats = fopen("beats", "w");
        for (int i = 0; i < 12000; i++, Sleep(10))
            fputc('.', beats), fflush(beats);
    }
"""


def eventually(condition):
    for _ in range(200):
        if condition():
            return True
        time.sleep(0.3)
    return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_windows_ends_all_descendants_with_the_program(wine, tmp_path, ending):
    compile_for_windows(tmp_path / "stubborn.exe", STUBBORN)
    beats = tmp_path / "beats"

    def has_stopped():
        size = beats.stat().st_size
        time.sleep(1)
        return beats.stat().st_size == size

    command = [wine.loader, windows_program(), "cc", "--", "./stubborn.exe"]
    with subprocess.Popen(command, env=wine.environment(), cwd=tmp_path) as process:
        assert eventually(lambda: beats.exists() and beats.stat().st_size)
        process.send_signal(ending)
    assert process.returncode != 0
    assert eventually(has_stopped) and beats.stat().st_size < 12000
