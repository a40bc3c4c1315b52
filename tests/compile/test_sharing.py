"""cicc runs once for a program, and the object never tells whether it did."""

import re

import pytest
from support import run, write_files
from support.specimens import NVCC, gencodes

pytestmark = pytest.mark.skipif(
    "release 13.0" not in run(NVCC, "--version").stdout, reason="sharing is measured for nvcc 13.0"
)

# Enough IR that sharing pays, though the optimiser soon drops it.
WIDE = "".join(
    f"__device__ float f{n}(float x) {{ return x * {n * 7919 % 10007}.5f + {n}; }}\n"
    for n in range(2000)
)
WIDE += f"__global__ void wide(float *p) {{ {''.join(f'f{n}(*p);' for n in range(2000))} }}\n"
# Enough work for the optimiser that a fingerprint pays.
SLOW = """__global__ void slow(float *p) {
#pragma unroll
for (int i = 0; i < 300; i++) p[i * threadIdx.x] = sinf(p[i]); }
"""
SOURCE = """
__device__ HINT int twice(int n) { return 2 * n; }
__global__ void BOUNDS small(const int *RESTRICT in, int *RESTRICT out, int n) {
    ASSUME
    UNROLL
    for (int i = 0; i < n; i++) out[i] = twice(in[i]) + EXTRA;
}
int host() { return HOST; }
"""
PLAIN = {
    "HINT": "",
    "BOUNDS": "",
    "RESTRICT": "",
    "ASSUME": "",
    "UNROLL": "#pragma unroll 2",
    "EXTRA": "0",
    "HOST": "1",
}
THREE = gencodes("sm_75", "sm_80", "sm_90")


@pytest.fixture
def compile_in(warpwheel, tmp_path):
    """Gives the object, and how many runs of cicc were saved."""

    def compile_with(*flags, options=(), name="project", before=WIDE, **edits):
        words = PLAIN | edits
        text = before + re.sub("|".join(words), lambda match: words[match[0]], SOURCE)
        folder = write_files(tmp_path / name, {"k.cu": text})
        command = (NVCC, *flags, "-c", folder / "k.cu", "-o", "k.o")
        said = warpwheel("cc", "-v", "--base-dir", folder, *options, "--", *command, cwd=folder)
        saved = re.search(r"with (\d+) runs? of cicc saved", said.stderr)
        return (folder / "k.o").read_bytes(), int(saved[1]) if saved else 0

    return compile_with


def test_architectures_that_see_one_program_share_a_run(compile_in):
    flags = [*THREE, *gencodes("compute_90"), "-lineinfo", "-g"]
    shared, saved = compile_in(*flags)
    assert saved == 2
    assert compile_in(*flags, options=["--no-share", "--no-cache"]) == (shared, 0)


@pytest.mark.parametrize(
    ("edits", "saved"),
    [
        ({"EXTRA": "(ARCH >= 900)"}, 1),
        ({"BOUNDS": "__launch_bounds__(ARCH >= 800 ? 64 : 128)"}, 1),
        ({"EXTRA": "__vmaxs2(n, i)"}, 0),
    ],
    ids=["constant", "hint", "built-in"],
)
def test_an_architecture_that_differs_gets_its_own_run(compile_in, edits, saved):
    before = (
        WIDE + "#ifdef __CUDA_ARCH__\n#define ARCH __CUDA_ARCH__\n#else\n#define ARCH 0\n#endif\n"
    )
    plain, _ = compile_in(*THREE, before=before, options=["--no-share", "--no-cache"], **edits)
    assert compile_in(*THREE, before=before, **edits) == (plain, saved)


def test_kernels_outlive_an_edit_of_host_code_in_another_checkout(compile_in):
    flags = [*gencodes("sm_90"), "-lineinfo"]
    compile_in(*flags, before=SLOW)
    edit = {"name": "other", "HOST": "2"}
    edited, saved = compile_in(*flags, before=SLOW, **edit)
    assert saved == 1
    assert compile_in(*flags, before=SLOW, **edit, options=["--no-cache"])[0] == edited
    assert compile_in(*flags, before=f"\n{SLOW}", **edit)[1] == 0


@pytest.mark.slow
def test_each_hint_is_part_of_a_kernel(compile_in):
    seen = {compile_in(*gencodes("sm_90"), before=SLOW)[0]}
    for edit in (
        {"UNROLL": "#pragma unroll 3"},
        {"RESTRICT": "__restrict__"},
        {"HINT": "__noinline__"},
        {"BOUNDS": "__launch_bounds__(64)"},
        {"BOUNDS": "__maxnreg__(24)"},
        {"ASSUME": "__builtin_assume(n == 4);"},
        {"ASSUME": "if (__builtin_expect(n > 9, 0)) __trap();"},
        {"ASSUME": "if (__builtin_expect(n > 9, 1)) __trap();"},
        {"ASSUME": "out = (int *)__builtin_assume_aligned(out, 16);"},
        {"ASSUME": "out = (int *)__builtin_assume_aligned(out, 8);"},
    ):
        made, saved = compile_in(*gencodes("sm_90"), before=SLOW, **edit)
        assert saved == 0, edit
        seen.add(made)
    assert len(seen) > 7
