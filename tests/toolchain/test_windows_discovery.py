"""What the Windows program finds under Wine, among stand-ins for the SDKs."""

import json

import pytest
from support import write_files
from support.msvc import torch_files
from support.windows import windows_demo
from support.wine import windows_path

pytestmark = pytest.mark.slow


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
    said = windows.warpwheel("build", project(windows_demo()), status=1).stderr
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


def test_cuda_13_2_gets_the_preprocessor_that_its_headers_ask_for(windows):
    windows.visual_studio("2022", "14.44.35207")
    for version, is_asked in (("13.1", False), ("13.2", True)):
        flags = windows.flags("cuda", env={"CUDA_PATH": windows.toolkit(version)})
        assert ("-Xcompiler=-Zc:preprocessor" in flags["compile"]["cuda"]["flags"]) == is_asked


def test_the_driver_is_linked_through_the_toolkits_import_library(windows):
    windows.visual_studio("2022", "14.44.35207")
    flags = windows.flags("cuda:driver", env={"CUDA_PATH": windows.toolkit("13.0")})
    assert "cuda.lib" in flags["link"]


def test_nvidias_zip_archives(windows, mirror, tmp_path):
    windows.visual_studio("2022", "14.44.35207")
    root = windows.toolkit("12.9", root=tmp_path / "archived")
    files = {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}
    nvcc = {**files, "nvvm/bin/cicc.exe": b"", "include/nv/target": b""}
    mirror.add_cuda("12.9.1", platforms=["windows-x86_64"], components={"cuda_nvcc": nvcc})
    install = ("toolkit", "install", "cuda@12.9", "--from=nvidia")
    entry = windows.warpwheel(*install, path=[windows.curl()]).stdout.strip()
    flags = windows.flags("cuda", "--cuda", "12.9")
    assert flags["compile"]["cuda"]["compiler"] == f"{entry}/bin/nvcc.exe"
    assert flags["link"] == [f"-LIBPATH:{entry}/lib/x64", "cudart_static.lib"]
