"""cicc runs once for a program, and the object never tells whether it did."""

import re

import pytest
from support import write_files
from support.specimens import NVCC, gencodes, nvcc_is_measured

pytestmark = pytest.mark.skipif(
    not nvcc_is_measured(),
    reason="sharing is not measured for this nvcc",
)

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
NEW = "#if __CUDA_ARCH__ >= 900\n#define NEW 1\n#else\n#define NEW 0\n#endif\n"
THREE = gencodes("sm_75", "sm_80", "sm_90")


@pytest.fixture
def compile_in(warpwheel, tmp_path):
    """Gives the object, and how many runs of cicc were saved."""

    def compile_with(*flags, options=(), name="project", before="", **edits):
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
        ({"EXTRA": "NEW"}, 1),
        ({"BOUNDS": "__launch_bounds__(NEW ? 64 : 128)"}, 1),
        ({"ASSUME": "struct S { __device__ ~S() { if (NEW) __trap(); } } s;"}, 1),
        ({"EXTRA": "__vmaxs2(n, i)"}, 0),
        ({"ASSUME": "__nv_atomic_add(out, 1, 0, __NV_THREAD_SCOPE_CLUSTER);"}, 0),
    ],
    ids=["constant", "hint", "destructor", "built-in", "atomic"],
)
def test_an_architecture_that_differs_gets_its_own_run(compile_in, edits, saved):
    plain, _ = compile_in(*THREE, before=NEW, options=["--no-share", "--no-cache"], **edits)
    assert compile_in(*THREE, before=NEW, **edits) == (plain, saved)


def test_a_forecast_waits_for_its_own_leader_to_prove_it(compile_in):
    """What 7.5 emits says nothing of a function that only 8.0 and 9.0 call."""
    before = f"""{NEW}inline __device__ int late() {{ return NEW; }}
#if __CUDA_ARCH__ >= 800
#define LATE late()
#else
#define LATE 0
#endif
"""
    assert compile_in(*THREE, before=before, EXTRA="LATE")[1] == 0


def test_fingerprints_show_what_texts_cannot(compile_in):
    before = f"{NEW}constexpr int is_new = NEW; int host_only() {{ return is_new; }}\n"
    assert compile_in(*THREE, before=before)[1] == 1
    shared, saved = compile_in(*THREE, before=before + SLOW)
    assert saved == 2
    assert compile_in(*THREE, before=before + SLOW, options=["--no-share"])[0] == shared


def test_a_leader_from_the_cache_serves_as_well(compile_in):
    compile_in(*gencodes("sm_80"))
    two = gencodes("sm_80", "sm_90")
    assert compile_in(*two, name="other") == compile_in(*two, options=["--no-cache"])


def test_kernels_outlive_an_edit_of_host_code_in_another_checkout(compile_in):
    flags = [*gencodes("sm_90"), "-lineinfo"]
    compile_in(*flags, before=SLOW)
    edit = {"name": "other", "HOST": "2"}
    edited, saved = compile_in(*flags, before=SLOW, **edit)
    assert saved == 1
    assert compile_in(*flags, before=SLOW, **edit, options=["--no-cache"])[0] == edited
    assert compile_in(*flags, "-std=c++20", before=SLOW, **edit)[1] == 1
    assert compile_in(*flags, before=f"// A line.\n{SLOW}", **edit)[1] == 1
    assert compile_in(*flags, before=SLOW.replace("for", "  for"), **edit)[1] == 0


def test_kernels_with_strings_outlive_the_strings_of_host_code(compile_in):
    """cicc numbers its strings, and counts those of device functions that no kernel calls."""
    kernel = """#include <cassert>
        %s
        __global__ void k(int *p) { assert(p); printf("at %%d", *p); }"""
    flags = [*gencodes("sm_90"), "-include", "cstdio"]
    compile_in(*flags, before=kernel % "")
    for other, saved in {
        'int h(int n) { assert(n > 1); int t[] = {n, 2}; return "text"[t[n]]; }': 1,
        'template <class T> T t(T n) { puts("at %d"); return n; } int h() { return t(1); }': 1,
        "inline __host__ __device__ int d(int n) { assert(n > 2); return n; } int h = d(3);": None,
    }.items():
        made, count = compile_in(*flags, before=kernel % other)
        assert made == compile_in(*flags, before=kernel % other, options=["--no-cache"])[0]
        assert saved in {count, None}


BRANCH = """__global__ void k(int *p, int n) {
if (n > 9)
%s
{ p[1] = p[2] * p[3]; p[7] = p[9] / n; } else { p[4] = p[5] / p[6]; p[11] = 3; }
p[20] = p[21]; }"""
CALLED = "__device__ __noinline__ int g(int n) { return n * n; }\n"
# Edits that change neither cicc's C nor a line that it names.
UNSEEN = {
    "likely": (BRANCH, "[[likely]]", "[[unlikely]]"),
    "nan": (
        "constexpr float c = __builtin_bit_cast(float, %s);\n"
        "__global__ void k(float *p) { *p = c; }",
        "0x7fc00000",
        "0x7fffffff",
    ),
    "braces": (
        "__global__ void __maxnreg__(%s) k(int = {});\n__global__ void k(int) {}",
        "32",
        "40",
    ),
    "scope": (
        "namespace %s { __global__ void __maxnreg__(32) k(); }\n"
        "namespace a {\n__global__ void k() {}\n}\nnamespace b {\n__global__ void k() {}\n}",
        "a",
        "b",
    ),
    "later-line": (CALLED + "__global__ void k(int *p) { *p = g(*p) +\n%sg(p[1]);\n}", "", "  "),
    "initialiser": (
        CALLED + "struct S {\n%sint n = g(3);\n};\n__global__ void k(int *p) { *p = S().n; }",
        "",
        "  ",
    ),
}


@pytest.mark.parametrize(("text", "old", "new"), UNSEEN.values(), ids=UNSEEN)
def test_what_the_front_end_does_not_write_is_part_of_a_kernel(compile_in, text, old, new):
    flags = [*gencodes("compute_90"), "-lineinfo"]
    earlier, _ = compile_in(*flags, before=text % old)
    edited, saved = compile_in(*flags, before=text % new)
    assert saved == 0
    assert edited != earlier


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


@pytest.mark.slow
def test_what_a_kernel_takes_from_other_lines_is_part_of_it(compile_in):
    """The kernel's own lines stay as they are."""
    parts = {
        "constexpr int times = 2;": ["constexpr int times = 3;"],
        "constexpr double step = 0.1;": ["constexpr double step = 0.10000000000000002;"],
        "typedef float real;": ["typedef double real;", "typedef volatile float real;"],
        "enum kind { first, second };": ["enum kind { first, second = 2 };"],
        "struct pair { char a; int b; };": [
            "struct pair { char a; long b; };",
            "struct alignas(16) pair { char a; int b; };",
            "struct pair { char a; int b : 9; };",
            "#pragma pack(push, 1)\nstruct pair { char a; int b; };\n#pragma pack(pop)",
        ],
        "__device__ int late(int);": [
            "__device__ __noinline__ int late(int);",
            "__device__ __forceinline__ int late(int);",
            "__device__ __inline_hint__ int late(int);",
        ],
        "__constant__ int table[2] = {1, 2};": [
            "__constant__ int table[2] = {1, 3};",
            "__device__ int table[2] = {1, 2};",
        ],
        "__global__ void use(pair *, real *);": [
            "__global__ void __launch_bounds__(32) use(pair *, real *);",
            "__global__ void __maxnreg__(32) use(pair *, real *);",
            "__global__ void __cluster_dims__(2) use(pair *, real *);",
        ],
    }
    base = (
        "\n".join(parts)
        + f"""
__device__ int late(int n) {{ return n * n; }}
__global__ void use(pair *p, real *q) {{
#pragma unroll times
for (int i = 0; i < p->b; i++) q[i] = late(i) * step + table[i] + second + p[i].a; }}
{SLOW}"""
    )
    compile_in(*gencodes("sm_90"), before=base)
    assert compile_in(*gencodes("sm_90"), before=base, HOST="2")[1] == 1
    for old, edits in parts.items():
        for new in edits:
            assert compile_in(*gencodes("sm_90"), before=base.replace(old, new))[1] == 0, new
    for hint in ("__maxnreg__(count)", "__launch_bounds__(64, 1, count)"):
        for count in (32, 40):
            kernel = f"constexpr int count = {count};\n\n__global__ void {hint}\nbounded() {{}}\n"
            assert compile_in(*gencodes("sm_90"), before=kernel + SLOW)[1] == 0, hint
