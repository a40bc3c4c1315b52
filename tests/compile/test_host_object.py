"""An edit inside a kernel runs no host compiler, and the object never tells whether it did."""

import re

import pytest
from support import run, write_files
from support.specimens import NVCC, gencodes

SOURCE = """#include <typeinfo>
namespace {
struct Tag { virtual ~Tag() {} };
template <class T> __global__ void scale(T *p, PARAMETER n) {
    p[threadIdx.x] *= KERNEL;
}
alignas(64) const char padded[] = "aligned after the GPU code";
}
GAP
const char *launch(float *p) {
    scale<<<1, HOST>>>(p, 1);
    return p ? typeid(Tag).name() : padded;
}
int line() { return __builtin_LINE(); }
"""
PLAIN = {"PARAMETER": "int", "KERNEL": "2", "GAP": "", "HOST": "32"}


@pytest.fixture
def compile_with(warpwheel, tmp_path):
    """Gives the object, what was said, and whether the host's code was taken over."""

    def compile_source(*flags, options=(), name="project", **edits):
        words = PLAIN | edits
        text = re.sub("|".join(words), lambda match: words[match[0]], SOURCE)
        folder = write_files(tmp_path / name, {"k.cu": text})
        command = (NVCC, *gencodes("sm_90"), "-O2", *flags, "-c", folder / "k.cu", "-o", "k.o")
        said = warpwheel("cc", "-v", "--base-dir", folder, *options, "--", *command, cwd=folder)
        return (folder / "k.o").read_bytes(), said.stderr, "is as before" in said.stderr

    return compile_source


def test_an_edited_kernel_gets_the_object_and_the_warnings_of_a_clean_build(compile_with):
    flags = "-Xcompiler=-Wall,-Wextra,-Wmissing-declarations", *gencodes("sm_80")
    before, _, was_taken = compile_with(*flags, name="first")
    assert not was_taken
    for kernel in "3", "sinf(n)":
        edited, said, was_taken = compile_with(*flags, KERNEL=kernel)
        assert was_taken
        assert re.search(r"project/k.cu:\d+:\d+: warning: no previous declaration", said)
        assert edited != before
        assert edited == compile_with(*flags, KERNEL=kernel, options=["--no-cache"])[0]


def test_what_the_host_sees_is_compiled_again(compile_with):
    compile_with()
    for edit in {"HOST": "64"}, {"PARAMETER": "long"}, {"GAP": "\n"}:
        assert not compile_with(**edit)[2], edit
    assert not compile_with("-Xcompiler=-O1")[2]


@pytest.mark.parametrize("flag", ["-g", "-Xcompiler=-flto", "-Xcompiler=-include,stdbool.h"])
def test_a_compile_that_sees_more_than_its_key_is_not_kept(compile_with, flag):
    compile_with(flag)
    assert not compile_with(flag, KERNEL="3")[2]


def test_objects_that_differ_only_in_their_kernels_share_no_private_symbol(compile_with, tmp_path):
    names = []
    for kernel in "23":
        compile_with(KERNEL=kernel)
        symbols = run("nm", tmp_path / "project/k.o").stdout
        names.append(set(re.findall(r"_ZT[IVS]N\d+_GLOBAL__N_\w+", symbols)))
    assert names[0]
    assert names[0].isdisjoint(names[1])
