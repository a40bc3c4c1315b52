"""The Windows program under Wine, with Windows builds of Python, Ninja, CMake, clang and lld."""

import json
import os
import shutil
import sys
import zipfile
from fnmatch import fnmatch
from pathlib import Path

import pytest
import setuptools
from conftest import registry_access
from support import only_wheel, run, wheel_names, write_files
from support.msvc import StandIns, archive, dll, torch_files
from support.wine import windows_path

pytestmark = pytest.mark.slow

PROJECT = """
[build-system]
requires = ["warpwheel"]
build-backend = "warpwheel"

[project]
name = "demo"
version = "1.0"
"""
EXTENSION = """
[[tool.warpwheel.extension]]
name = "{name}"
sources = ["csrc/*.c", "csrc/*.cpp"]
"""
MODULE = """
#include <Python.h>
#include <toolset.h>
#include "text.h"
int number(void);
static PyObject *describe(PyObject *self, PyObject *nothing) {
    return Py_BuildValue("ssi", TOOLSET, TEXT, number());
}
static PyMethodDef methods[] = {{"describe", describe, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", NULL, 0, methods};
PyMODINIT_FUNC PyInit__C(void) { return PyModuleDef_Init(&module); }
"""


def sources(*called):
    declared = "".join(f"int {name}(void);\n" for name in called)
    body = "40" + "".join(f" + {name}()" for name in called)
    return {
        "csrc/module.c": MODULE,
        "csrc/text.h": '#ifndef TEXT\n#define TEXT "plain"\n#endif\n',
        "csrc/number.cpp": f'extern "C" {{\n{declared}int number() {{ return {body}; }}\n}}\n',
    }


def add_tools(prefix, env):
    """Zig's one program holds a whole clang and lld; of its library, only C's headers stay."""
    wheels = prefix / "wheels"
    only = ("--platform", "win_amd64", "--only-binary", ":all:", "--no-deps", "-d", wheels)
    packages = ("ninja", "cmake==3.31.*", "ziglang==0.13.0")
    run(sys.executable, "-m", "pip", "download", *only, *packages, env=env)
    kept = ("*/ninja.exe", "cmake/data/bin/cmake.exe", "cmake/data/bin/cmcldeps.exe")
    kept += ("cmake/data/share/*/Modules/*", "ziglang/zig.exe", "ziglang/lib/include/*std*.h")
    kept += ("ziglang/lib/include/limits.h", "ziglang/lib/include/float.h")
    for wheel in wheels.iterdir():
        with zipfile.ZipFile(wheel) as members:
            names = [n for n in members.namelist() if any(fnmatch(n, one) for one in kept)]
            members.extractall(wheels / "files", names)
    shutil.copytree(wheels / "files/cmake/data", prefix / "Library", dirs_exist_ok=True)
    shutil.move(next(wheels.rglob("ninja.exe")), prefix / "Library/bin")
    shutil.move(wheels / "files/ziglang", prefix)
    shutil.rmtree(wheels)


@pytest.fixture(scope="session")
def conda(tmp_path_factory, closed_url):
    """`WINE_TEST_CONDA` names an environment to keep between runs."""
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    prefix = Path(os.environ.get("WINE_TEST_CONDA") or tmp_path_factory.mktemp("conda") / "env")
    if not (prefix / "ziglang").exists():
        source = ("--platform", "win-64", "--override-channels", "-c", "conda-forge")
        env = {**registry_access(closed_url), "CONDA_OVERRIDE_WIN": "10"}
        run("micromamba", "create", "-y", "-p", prefix, *source, "python=3.12", env=env)
        add_tools(prefix, env)
    return prefix


@pytest.fixture(scope="session")
def stand_in_tools(tmp_path_factory):
    return StandIns.build_tools(tmp_path_factory.mktemp("stand-ins"))


class Windows(StandIns):
    def __init__(self, root, tools, wine, conda):
        super().__init__(root, tools)
        self.wine, self.conda, self.site = wine, conda, root / "site"
        self.site.mkdir(parents=True)

    def compilers(self, *toolsets):
        return self.visual_studio("2022", *toolsets, zig=self.conda / "ziglang")

    def warpwheel(self, *arguments, env=None, path=None, **options):
        env = {"WARPWHEEL_SYSTEM_ROOT": self.root, "PYTHONPATH": self.site, **(env or {})}
        path = [self.conda] if path is None else path
        return self.wine.warpwheel(*arguments, env=env, path=path, **options)

    def used(self, topic, *arguments, **options):
        report = self.warpwheel("doctor", "--json", *arguments, status=None, **options)
        return [item for item in json.loads(report.stdout)[topic] if item["used"]]

    def flags(self, *arguments, **options):
        result = self.warpwheel("flags", "--json", "--arch", "8.0", *arguments, **options)
        return json.loads(result.stdout)

    def install(self, wheel):
        with zipfile.ZipFile(wheel) as members:
            members.extractall(self.site)

    def describe(self, module="demo._C", env=None, **options):
        code = f"import {module} as m; print(*m.describe(), sep='|')"
        env = {"PYTHONPATH": self.site, **(env or {})}
        result = self.wine.run(self.conda / "python.exe", "-c", code, env=env, **options)
        return result.stdout.strip() or result.stderr


@pytest.fixture
def windows(tmp_path, stand_in_tools, wine, conda):
    return Windows(tmp_path / "machine", stand_in_tools, wine, conda)


def test_the_toolkit_for_a_major_is_the_highest_that_a_variable_names(windows):
    windows.visual_studio("2022", "14.44.35207")
    env = {f"CUDA_PATH_V{v.replace('.', '_')}": windows.toolkit(v) for v in ("12.4", "12.9")}
    env["CUDA_PATH"] = windows.toolkit("12.4")
    standard = windows.root / "Program Files/NVIDIA GPU Computing Toolkit/CUDA"
    windows.toolkit("11.8", root=standard / "v11.8")

    def nvcc(*arguments, **more):
        return windows.flags("cuda", *arguments, env={**env, **more})["compile"]["cuda"]["compiler"]

    assert nvcc().endswith("/v12.4/bin/nvcc.exe")
    assert nvcc("--cuda", "12").endswith("/v12.9/bin/nvcc.exe")
    assert nvcc("--cuda", "11").endswith("/v11.8/bin/nvcc.exe")
    assert nvcc("--cuda", "13", CUDA_PATH=windows.toolkit("13.0")).endswith("/v13.0/bin/nvcc.exe")
    said = windows.warpwheel("flags", "cuda", "--cuda", "13", env=env, status=1).stderr
    assert "no CUDA toolkit suits" in said and "CUDA_PATH_V" in said and "/usr/" not in said


def test_the_toolset_is_the_newest_that_nvcc_takes(windows):
    studio = windows.visual_studio("2022", "14.39.33519", "14.44.35207")
    windows.visual_studio("18", "14.50.35717")

    def toolsets(*arguments, **env):
        compile = windows.flags(*arguments, env=env)["compile"]
        host = compile.get("cuda", {}).get("flags", [None, compile["c"]["compiler"]])[1]
        assert host == compile["c"]["compiler"] == compile["cxx"]["compiler"]
        return host.split("/MSVC/")[1][:5]

    old, new = windows.toolkit("12.1", 1940), windows.toolkit("13.0", 1950)
    assert toolsets("python") == "14.50"
    assert toolsets("cuda", CUDA_PATH=new) == "14.44"
    assert toolsets("cuda", CUDA_PATH=old) == "14.39"
    assert toolsets("cuda", CUDA_PATH=old) == "14.39"
    assert (studio / "VC/Auxiliary/Build/runs.txt").read_bytes().count(b"\n") == 2
    anyway = {"NVCC_APPEND_FLAGS": "-allow-unsupported-compiler"}
    assert toolsets("cuda", CUDA_PATH=old, **anyway) == "14.50"
    env = {"CUDA_PATH": windows.toolkit("11.8", 1930)}
    said = windows.warpwheel("flags", "cuda", "--arch", "8.0", env=env, status=1).stderr
    assert "takes MSVC 19.10 to 19.29" in said and "Visual Studio Installer" in said


def test_a_developer_prompt_is_kept_if_it_suits(windows):
    studio = windows.visual_studio("2022", "14.39.33519", "14.44.35207")
    path = [studio / "VC/Tools/MSVC/14.39.33519/bin/Hostx64/x64", windows.conda]
    for target, version in (("x64", "19.39"), ("x86", "19.44")):
        env = {"INCLUDE": "C:\\x", "VSCMD_ARG_TGT_ARCH": target}
        (compiler,) = windows.used("compilers", env=env, path=path)
        assert compiler["name"] == "MSVC" and compiler["version"].startswith(version)


def test_no_visual_studio(windows, project):
    files = {"pyproject.toml": PROJECT + EXTENSION.format(name="demo._C"), **sources()}
    said = windows.warpwheel("build", project(files), status=1).stderr
    assert "Visual Studio was not found" in said and "Build Tools" in said


def test_the_py_launcher(windows, tmp_path):
    answer = windows_path(windows.conda / "python.exe") + "\n"
    windows.answerer(tmp_path / "launcher/py.exe", {"-3": answer, "-3.12": answer})
    for arguments in ((), ("--python", "python3.12")):
        (python,) = windows.used("python", *arguments, path=[tmp_path / "launcher"])
        assert python["version"].startswith("3.12")


@pytest.mark.parametrize("kind", ["wheel", "libtorch"])
def test_torch(windows, kind):
    windows.visual_studio("2022", "14.44.35207")
    env = {"CUDA_PATH": windows.toolkit("13.0"), "CUDA_PATH_V12_8": windows.toolkit("12.8")}
    root = torch_files(windows.site / "torch", "2.11.0+cu128", "12.8")
    if kind == "libtorch":
        root = env["LIBTORCH"] = root.rename(windows.root / "libtorch")
        (root / "version.py").unlink()
        write_files(root, {"build-version": "2.11.0+cu128\n"})
    flags = windows.flags("torch:python" if kind == "wheel" else "torch", "cuda", env=env)
    nvcc = flags["compile"]["cuda"]
    assert nvcc["compiler"].endswith("/v12.8/bin/nvcc.exe")
    assert {"--use-local-env", "-Xcompiler=-wd4251"} <= set(nvcc["flags"])
    assert "--diag_suppress=field_without_dll_interface" in nvcc["flags"]
    assert {"-std:c++17", "-wd4819"} <= set(flags["compile"]["cxx"]["flags"])
    assert {"c10.lib", "torch_cuda.lib", "cudart.lib"} <= set(flags["link"])
    assert ("torch_python.lib" in flags["link"]) == (kind == "wheel")
    assert "-LIBPATH:" + windows_path(root / "lib").replace("\\", "/") in flags["link"]
    assert "GLIBCXX" not in json.dumps(flags) and "-Wl" not in json.dumps(flags)


def test_nvidias_zip_archives(windows, warpwheel, mirror, tmp_path):
    """Wine has no curl, so the Linux program fetches them."""
    windows.visual_studio("2022", "14.44.35207")
    root = windows.toolkit("12.9", root=tmp_path / "archived")
    files = {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}
    nvcc = {**files, "nvvm/bin/cicc.exe": b"", "include/nv/target": b""}
    mirror.add_cuda("12.9.1", platforms=["windows-x86_64"], components={"cuda_nvcc": nvcc})
    result = warpwheel("toolkit", "install", "cuda@12.9", "--platform=win-64", "--from=nvidia")
    entry = Path(result.stdout.strip())
    entry.rename(entry.parent.parent / entry.name)
    flags = windows.flags("cuda", "--cuda", "12.9")
    assert flags["compile"]["cuda"]["compiler"].endswith(f"{entry.name}/bin/nvcc.exe")
    assert flags["link"][0].endswith("/lib/x64") and flags["link"][1:] == ["cudart_static.lib"]


def test_a_module_builds_imports_and_rebuilds(windows, project):
    windows.compilers("14.39.33519", "14.44.35207")
    table = EXTENSION.format(name="demo._C") + 'libraries = ["one"]\nlibrary-dirs = ["x/lib"]\n'
    table += "defines = ['TEXT=\"a \\\"b\\\" $c %PATH% ^&\"']\n"
    files = {"pyproject.toml": PROJECT + table, "demo/__init__.py": "", **sources("one")}
    folder = project(files, name="a $b é & (c)")
    one = dll(folder / "x/bin/one.dll", ["one"], dll(folder / "x/bin/two.dll", ["two"]))
    (folder / "x/lib").mkdir()
    one.with_suffix(".lib").rename(folder / "x/lib/one.lib")

    said = windows.warpwheel("build", folder).stderr
    assert "including file" not in said and "warning" not in said
    wheel = only_wheel(folder / "dist")
    assert wheel.name == "demo-1.0-cp312-cp312-win_amd64.whl"
    assert {"demo/_C.cp312-win_amd64.pyd", "demo.libs/two.dll"} <= set(wheel_names(wheel))
    windows.install(wheel)
    assert windows.describe() == '14.44.35207|a "b" $c %PATH% ^&|42'

    said = windows.warpwheel("build", folder).stderr
    assert "Built " not in said.replace("Built demo", "") and "Linked" not in said
    shutil.rmtree(folder / "build")
    assert "2 reused" in windows.warpwheel("build", folder).stderr
    write_files(folder, {"csrc/text.h": '#undef TEXT\n#define TEXT "new"\n'})
    archive(folder / "x/lib/one.lib", "int one(void) { return 5; }")
    windows.warpwheel("build", folder)
    windows.install(wheel)
    assert windows.describe() == "14.44.35207|new|45"


def test_a_namespace_module_finds_the_dlls_of_other_packages(windows, project):
    """With the stable ABI, and with a flag that makes the compiles run unchanged."""
    windows.compilers("14.44.35207")
    table = EXTENSION.format(name="ns._C") + 'abi3 = "3.10"\nc-flags = ["-clang:-fno-common"]\n'
    table += 'libraries = ["c10", "cublas64_13"]\nlibrary-dirs = ["x"]\n'
    folder = project({"pyproject.toml": PROJECT + table, **sources("c10", "cublas")})
    c10 = dll(folder / "x/c10.dll", ["c10"])
    cublas = dll(folder / "x/cublas64_13.dll", ["cublas"])
    windows.warpwheel("build", folder)
    assert "Linked" not in windows.warpwheel("build", folder).stderr
    write_files(folder, {"csrc/text.h": '#define TEXT "new"\n'})
    windows.warpwheel("build", folder)
    wheel = only_wheel(folder / "dist")
    assert wheel.name == "demo-1.0-cp310-abi3-win_amd64.whl" and "ns/_C.pyd" in wheel_names(wheel)

    windows.install(wheel)
    write_files(windows.site, {"torch/lib/c10.dll": c10.read_bytes()})
    assert "DLL load failed" in windows.describe("ns._C", status=1)
    toolkit = write_files(windows.root / "toolkit", {f"bin/x64/{cublas.name}": cublas.read_bytes()})
    assert windows.describe("ns._C", env={"CUDA_PATH": toolkit}) == "14.44.35207|new|42"
    write_files(windows.site, {f"nvidia/cu13/bin/x86_64/{cublas.name}": cublas.read_bytes()})
    assert windows.describe("ns._C") == "14.44.35207|new|42"


def test_a_merged_wheel_imports(windows, project, tmp_path):
    windows.compilers("14.44.35207")
    for major in (12, 13):
        table = EXTENSION.format(name="demo._C") + f"defines = ['TEXT=\"cu{major}\"']\n"
        table += f'libraries = ["cudart64_{major}", "one"]\nlibrary-dirs = ["x"]\n'
        files = {"pyproject.toml": PROJECT + table, "demo/__init__.py": ""}
        folder = project({**files, **sources("cudart", "one")})
        runtime = dll(folder / f"x/cudart64_{major}.dll", ["cudart"])
        if major == 12:
            dll(folder / "x/one.dll", ["one"])
        place = "cuda_runtime/bin" if major == 12 else "cu13/bin/x86_64"
        write_files(windows.site, {f"nvidia/{place}/{runtime.name}": runtime.read_bytes()})
        windows.warpwheel("build", folder, "-o", tmp_path / f"cu{major}")
    windows.warpwheel("merge", *sorted(tmp_path.glob("cu1?/*.whl")), "-o", tmp_path / "merged")
    windows.install(only_wheel(tmp_path / "merged"))
    for major in (12, 13):
        assert windows.describe(env={"WARPWHEEL_SELECT_CUDA": major}) == f"14.44.35207|cu{major}|42"


def test_a_cmake_step(windows, project):
    windows.compilers("14.44.35207")
    step = """
        [[tool.warpwheel.cmake]]
        name = "core"
        source = "core"
        install-to = "demo"
        define.CMAKE_TRY_COMPILE_TARGET_TYPE = "STATIC_LIBRARY"
        define.CMAKE_C_STANDARD_LIBRARIES = ""
        define.CMAKE_SHARED_LINKER_FLAGS = "/MANIFEST:NO"
    """
    table = EXTENSION.format(name="demo._C") + 'uses = ["step:core/one"]\n' + step
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(core C)
        add_library(one SHARED one.c)
        install(TARGETS one)
    """
    core = {"core/CMakeLists.txt": lists, "core/one.c": '#include "one.h"\n'}
    files = {"pyproject.toml": PROJECT + table, "demo/__init__.py": "", **core}
    folder = project({**files, **sources("one")})
    for value in (1, 2):
        code = f"__declspec(dllexport) int one(void) {{ return {value}; }}\n"
        write_files(folder, {"core/one.h": code})
        windows.warpwheel("build", folder)
        windows.install(only_wheel(folder / "dist"))
        assert windows.describe() == f"14.44.35207|plain|{40 + value}"


def test_a_setup_py_gets_the_toolset(windows, project):
    windows.compilers("14.44.35207")
    packages = Path(setuptools.__file__).parents[1]
    for found in (*packages.glob("setuptools*"), packages / "_distutils_hack"):
        shutil.copytree(found, windows.site / found.name)
    setup = """
        from setuptools import Extension, setup
        module = Extension("demo._C", ["csrc/module.c", "csrc/number.cpp"])
        setup(name="demo", version="1.0", packages=["demo"], ext_modules=[module])
    """
    folder = project({"setup.py": setup, "demo/__init__.py": "", **sources()})
    windows.warpwheel("build", folder)
    windows.install(only_wheel(folder / "dist"))
    assert windows.describe() == "14.44.35207|plain|40"


def test_a_crates_shim(windows, project, tmp_path):
    windows.compilers("14.44.35207")
    manifest = '[package]\nname = "demo"\n[package.metadata.warpwheel]\ntorch = "2.11"\n'
    files = {"shim.cpp": '#include "a.h"\n', "a.h": 'extern "C" int shim() { return 1; }\n'}
    folder = project({"Cargo.toml": manifest + 'sources = ["shim.cpp"]\n', **files})
    env = {
        "CARGO_MANIFEST_DIR": folder,
        "CARGO_PKG_NAME": "demo",
        "OUT_DIR": tmp_path / "out",
        "TARGET": "x86_64-pc-windows-msvc",
        "LIBTORCH": torch_files(tmp_path / "libtorch", "2.11.0+cu128", "12.8"),
    }
    lines = windows.warpwheel("cargo", env=env).stdout.splitlines()
    assert "cargo:rustc-link-lib=static=demo_shim" in lines
    assert "cargo:rustc-link-arg=-INCLUDE:?warp_size@cuda@at@@YAHXZ" in lines
    assert any(line.startswith("cargo:rerun-if-changed=") and "a.h" in line for line in lines)
    assert " T shim" in run("nm", tmp_path / "out/warpwheel/demo_shim.lib").stdout
