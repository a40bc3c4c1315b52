"""NVIDIA's own nvcc.exe under Wine. Its front end does not run there, so stand-ins take the place
of the programs that it starts, and the sources are plain C++."""

import json
import shutil

import pytest
from conftest import registry_access
from support import only_wheel, write_files
from support.extensions import unpack
from support.msvc import archive
from support.windows import download_wheels, windows_demo
from support.wine import compile_for_windows

pytestmark = pytest.mark.slow

STEPS = ("bin/cudafe++.exe", "nvvm/bin/cicc.exe", "bin/ptxas.exe", "bin/fatbinary.exe")
# As cudafe++ it passes its input on, and as the others it writes an empty output.
STEP = r"""
#include <stdio.h>
#include <string.h>
#include <windows.h>
int main(int count, char **words) {
    for (int i = 1; i + 1 < count; i++) {
        if (!strcmp(words[i], "--gen_c_file_name") && strstr(words[0], "cudafe"))
            return !CopyFileA(words[count - 1], words[i + 1], FALSE);
        if (!strcmp(words[i], "-o"))
            return !fopen(words[i + 1], "w");
    }
}
"""
KERNEL = """
    #include <c10/macros/Macros.h>
    #ifdef __CUDA_ARCH__
    #include "device.h"
    #endif
    extern "C" int kernel() { return c10::used() * sizeof(WORDS); }
"""
TORCH = "namespace c10 { inline int used() { return 1; } inline int idle() { return 2; } }\n"
# The stand-ins make no GPU code, and only a module that names its own architectures may lack it.
ARCHITECTURES = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in (80, 90)]


@pytest.fixture(scope="module")
def programs(tmp_path_factory, closed_url):
    folder = tmp_path_factory.mktemp("nvcc")
    (wheel,) = download_wheels(folder, "nvidia-cuda-nvcc==13.0.*", env=registry_access(closed_url))
    real = unpack(wheel, folder / "wheel") / "nvidia/cu13/bin"
    step = compile_for_windows(folder / "step.exe", STEP).read_bytes()
    driver = {f"bin/{name}": (real / name).read_bytes() for name in ("nvcc.exe", "nvcc.profile")}
    return {**driver, **dict.fromkeys(STEPS, step)}


@pytest.fixture
def toolkit(windows, programs):
    windows.compilers("14.44.35207")
    root = write_files(windows.toolkit("13.0", root=windows.root / "GPU Toolkit"), programs)
    archive(root / "lib/x64/cudart_static.lib")
    return root


def build_with(windows, toolkit, folder):
    return windows.warpwheel(
        "build", folder, "--arch", "8.0", "-v", env={"CUDA_PATH": toolkit}
    ).stderr


def test_the_flags_for_the_host_suit_cl(windows, toolkit, project):
    flags = [ARCHITECTURES[0], "-Xcompiler", "/W1,/Zi", "-Xcompiler=-Zi"]
    keys = f'uses = ["cuda"]\nnvcc-flags = {flags}\n'
    settings = '[tool.warpwheel]\nbuild-type = "MinSizeRel"\n'
    folder = project(windows_demo(keys, files={"csrc/kernel.cu": ""}, before=settings))
    assert "cannot be cached" not in build_with(windows, toolkit, folder)
    database = json.loads((folder / "build/warpwheel/compile_commands.json").read_text())
    (command,) = (entry["arguments"] for entry in database if entry["file"].endswith(".cu"))
    assert {"-Xcompiler=-O1", "/W1,/Z7", "-Xcompiler=-Z7"} <= set(command)
    assert any(folder.glob("build/**/module.pdb"))


def test_a_device_link_too_long_for_one_line(windows, toolkit, project):
    write_files(toolkit, {"bin/crt/link.stub": ""})
    shutil.copy(toolkit / "bin/ptxas.exe", toolkit / "bin/nvlink.exe")
    archive(toolkit / "lib/x64/cudadevrt.lib")
    keys = f'uses = ["cuda"]\nrdc = true\nnvcc-flags = {ARCHITECTURES[:1]}\n'
    empty = (toolkit / "lib/x64/cudadevrt.obj").read_bytes()
    objects = {f"csrc/{number} {'long' * 25}.obj": empty for number in range(300)}
    folder = project(windows_demo(keys, files={"csrc/kernel.cu": "", **objects}))
    assert "--options-file" in build_with(windows, toolkit, folder)


def test_a_cuda_source_is_narrowed_and_cached(windows, toolkit, project):
    keys = rf"""
        nvcc-flags = {ARCHITECTURES}
        uses = ["cuda"]
        include-dirs = ["site-packages/torch/include"]
        defines = ['WORDS="a\\b, \"c\""']
    """
    files = {"csrc/kernel.cu": KERNEL, "csrc/device.h": ""}
    files["site-packages/torch/include/c10/macros/Macros.h"] = TORCH
    folder = project(windows_demo(keys, "kernel", files=files))

    said = build_with(windows, toolkit, folder)
    assert "cannot be cached" not in said and "narrowed to" in said
    windows.install(only_wheel(folder / "dist"))
    assert windows.answer() == "14.44.35207|plain|49"
    shutil.rmtree(folder / "build")
    assert "3 reused" in build_with(windows, toolkit, folder)
    write_files(folder, {"csrc/device.h": "int more;\n"})
    assert "1 compiled" in build_with(windows, toolkit, folder)
