"""NVIDIA's own nvcc.exe under Wine. Its front end does not run there, so stand-ins take the place
of the programs that it starts, and the sources are plain C++."""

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


@pytest.fixture(scope="module")
def programs(tmp_path_factory, closed_url):
    folder = tmp_path_factory.mktemp("nvcc")
    (wheel,) = download_wheels(folder, "nvidia-cuda-nvcc==13.0.*", env=registry_access(closed_url))
    real = unpack(wheel, folder / "wheel") / "nvidia/cu13/bin"
    step = compile_for_windows(folder / "step.exe", STEP).read_bytes()
    driver = {f"bin/{name}": (real / name).read_bytes() for name in ("nvcc.exe", "nvcc.profile")}
    return {**driver, **dict.fromkeys(STEPS, step)}


def test_a_cuda_source_is_narrowed_and_cached(windows, programs, project):
    windows.compilers("14.44.35207")
    toolkit = write_files(windows.toolkit("13.0", root=windows.root / "GPU Toolkit"), programs)
    archive(toolkit / "lib/x64/cudart_static.lib")
    keys = r"""
        uses = ["cuda"]
        include-dirs = ["site-packages/torch/include"]
        defines = ['WORDS="a\\b, \"c\""']
    """
    files = {"csrc/kernel.cu": KERNEL, "csrc/device.h": ""}
    files["site-packages/torch/include/c10/macros/Macros.h"] = TORCH
    folder = project(windows_demo(keys, "kernel", files=files))

    def build():
        arguments = ("build", folder, "--arch", "8.0,9.0", "-v")
        return windows.warpwheel(*arguments, env={"CUDA_PATH": toolkit}).stderr

    said = build()
    assert "cannot be cached" not in said and "narrowed to" in said
    windows.install(only_wheel(folder / "dist"))
    assert windows.answer() == "14.44.35207|plain|49"
    shutil.rmtree(folder / "build")
    assert "3 reused" in build()
    write_files(folder, {"csrc/device.h": "int more;\n"})
    assert "1 compiled" in build()
