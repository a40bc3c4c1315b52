"""Each costly step of a compile has its own cache entry, and the object does not tell."""

import pytest
from support import write_files
from support.specimens import NVCC, gencodes, traced_programs

SOURCE = """#include "v.h"
namespace { __global__ void fill(int *out) { out[threadIdx.x] = V; } }
int launch(int *out) { fill<<<1, 32>>>(out); return HOST; }
"""


@pytest.fixture
def compile_in(warpwheel, tmp_path):
    """Gives the object, and the sorted names of NVIDIA's costly programs that ran."""

    def compile_with(name, *flags, options=(), host=1):
        files = {"k.cu": SOURCE.replace("HOST", str(host)), "inc/v.h": "#define V 1\n"}
        folder = write_files(tmp_path / name, files)
        command = (NVCC, *flags, f"-I{folder}/inc", "-c", folder / "k.cu", "-o", "k.o")
        cc = (warpwheel.path, "cc", "--base-dir", folder, *options, "--")
        ran = traced_programs(*cc, *command, cwd=folder)
        return (folder / "k.o").read_bytes(), ran

    return compile_with


@pytest.mark.parametrize("flags", [[], ["-lineinfo", "-g"]], ids=["plain", "lines"])
def test_another_architecture_runs_only_its_own_steps(compile_in, flags):
    compile_in("first", *flags, *gencodes("sm_90"))
    both = [*flags, *gencodes("sm_80", "sm_90")]
    reused, ran = compile_in("second", *both)
    assert ran == ["cicc", "ptxas"]
    assert reused == compile_in("second", *both, options=["--no-cache"])[0]


def test_an_edit_of_host_code_assembles_no_kernel(compile_in):
    compile_in("one", *gencodes("sm_90"))
    reused, ran = compile_in("one", *gencodes("sm_90"), host=2)
    assert "ptxas" not in ran
    assert reused == compile_in("one", *gencodes("sm_90"), host=2, options=["--no-cache"])[0]


def test_a_flag_of_one_step_reruns_that_step(compile_in):
    first, _ = compile_in("one", *gencodes("sm_90"))
    second, ran = compile_in("one", *gencodes("sm_90"), "-Xptxas=-O0")
    assert ran == ["ptxas"] and second != first
