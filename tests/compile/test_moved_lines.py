"""Under `-lineinfo`, kernels that only move keep their PTX and their machine code."""

import random
import re

import pytest
from support import cuobjdump, run, write_files
from support.specimens import NVCC, elf_sections, gencodes, nvcc_is_measured, traced_programs

pytestmark = pytest.mark.skipif(
    not nvcc_is_measured(), reason="sharing is not measured for this nvcc"
)

HEADER = """__device__ inline float step(float x, float by = 1.5f) {
    float y = x * x;
    return y + by;
}
struct Sum {
    float total = step(3.0f);
    __device__ __noinline__ void add(float x) {
        total += step(x) / x;
    }
};
"""
SOURCE = """#include "step.h"
__constant__ float table[3] = {1, 2, 3};
__device__ int counts[5] = {1, 2, 3, 4, 5};
extern __shared__ __align__(1024) float tile[];
template <int N> __global__ void walk(float *p, int n) {
    Sum sum;
    _Pragma("unroll") for (int i = 0; i < N; i++) {
        p[i * n] = step(p[i]) +
                   step(tile[i], table[n]);
        counts[i % 5]++;
        counts[i % 5]++;
    }
    sum.add(p[1]);
    p[0] = sum.total;
}
template __global__ void walk<80>(float *, int);
template __global__ void walk<3>(float *, int);
"""
# The header's lines come after all of the source's, so that no two have one number.
FAR_LINE = 200000
FAR = f"#line {FAR_LINE}\n"


def spread(text, seed):
    """With gaps on either side of each limit of the line table's encodings."""
    choose = random.Random(seed).choice
    gaps = choose([[0, 1], range(10), [0, 62, 63, 64, 127], [0, 0, 8200]])
    return "".join("\n" * choose(gaps) + line for line in text.splitlines(keepends=True))


@pytest.fixture
def compile_in(warpwheel, tmp_path):
    """Gives the object, and NVIDIA's costly programs that ran beside cicc's front end."""

    def compile_with(source, header, *flags, options=()):
        write_files(tmp_path, {"k.cu": source.encode(), "step.h": header.encode()})
        command = (NVCC, "-lineinfo", *flags, "-c", "k.cu", "-o", "k.o")
        cc = (warpwheel.path, "cc", "--base-dir", tmp_path, *options, "--")
        ran = traced_programs(*cc, *command, cwd=tmp_path)
        return (tmp_path / "k.o").read_bytes(), ran

    return compile_with


def our_cubin(folder):
    cuobjdump("-xelf", "all", "k.o", cwd=folder)
    (path,) = folder.glob("*.cubin")
    image = path.read_bytes()
    path.unlink()
    return image


def plain_cubin(folder, arch, *flags):
    """What cicc and ptxas make by themselves, once the files are named as warpwheel names them."""
    run(NVCC, "-lineinfo", f"-arch={arch}", *flags, "-ptx", "k.cu", cwd=folder)
    ptx = re.sub(r'(\.file\t\d+ ").*/(.*").*', r"\1\2, 1, 1", (folder / "k.ptx").read_text())
    (folder / "k.ptx").write_text(ptx)
    run(NVCC, "-lineinfo", f"-arch={arch}", *flags, "-cubin", "k.ptx", "-o", "plain", cwd=folder)
    return (folder / "plain").read_bytes()


def placed_lines(folder, image):
    """Each file, line and address that readelf finds."""
    (folder / "image").write_bytes(image)
    table = run("readelf", "--debug-dump=decodedline", folder / "image").stdout
    rows = re.findall(r"^(\S+) +(\d+) +(0x\w+|0)\b", table, re.MULTILINE)
    return {(file, int(line), address) for file, line, address in rows}


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_100"])
@pytest.mark.parametrize("seeds", [[5], pytest.param(range(6, 16), marks=pytest.mark.slow)])
def test_moved_lines_give_the_bytes_of_a_plain_compile(compile_in, tmp_path, arch, seeds):
    compile_in(SOURCE, HEADER, *gencodes(arch))
    for seed in seeds:
        source = "int host() { return 1; }\n" + spread(SOURCE, seed)
        assert compile_in(source, FAR + spread(HEADER, seed), *gencodes(arch))[1] == []
        assert our_cubin(tmp_path) == plain_cubin(tmp_path, arch), seed


@pytest.mark.parametrize("arch", ["sm_90", pytest.param("sm_100", marks=pytest.mark.slow)])
def test_lines_of_one_number_in_two_files_are_both_kept(compile_in, tmp_path, arch):
    """ptxas would lose the header's line 8, which comes through the source's line 8."""
    flags = gencodes(arch, arch.replace("sm", "compute"))
    compile_in(SOURCE, HEADER, *flags)
    header = "\n" * 5 + HEADER
    moved, ran = compile_in(SOURCE, header, *flags)
    assert ran == []
    assert moved == compile_in(SOURCE, header, *flags, options=["--no-cache", "--verify"])[0]
    ours, plain = our_cubin(tmp_path), plain_cubin(tmp_path, arch)
    code = {name: data for name, data in elf_sections(plain).items() if ".text." in name}
    assert code and code.items() <= elf_sections(ours).items()
    write_files(tmp_path, {"step.h": FAR + header})
    far = placed_lines(tmp_path, plain_cubin(tmp_path, arch))
    right = {(file, line % (FAR_LINE - 1), address) for file, line, address in far}
    assert placed_lines(tmp_path, ours) == right != placed_lines(tmp_path, plain)


def test_relocatable_code_moves_too(compile_in, tmp_path):
    flags = ["-rdc=true", *gencodes("sm_90")]
    compile_in(SOURCE, HEADER, *flags)
    assert "ptxas" not in compile_in(spread(SOURCE, 5), FAR + HEADER, *flags)[1]
    run(NVCC, "-lineinfo", *flags, "-c", "k.cu", "-o", "plain.o", cwd=tmp_path)
    lines = []
    for name in ("k.o", "plain.o"):
        run(NVCC, "-dlink", "-cubin", "-arch=sm_90", name, "-o", "linked", cwd=tmp_path)
        lines.append(placed_lines(tmp_path, (tmp_path / "linked").read_bytes()))
    assert lines[0] and lines[0] == lines[1]


LAUNCHER = """constexpr int by = %d;
__global__ void scale(int *p) { *p = [=] { return [=] { return *p * by; }(); }(); }
void check(int line);
template <class T> void launch(T *p) { [&] { [&] { scale<<<1, 1>>>(p); check(__LINE__); }(); }(); }
template void launch(int *);
"""


def test_the_line_in_a_host_lambda_is_no_part_of_a_kernel(compile_in):
    flags = ["--extended-lambda", "--expt-relaxed-constexpr", *gencodes("compute_90")]
    compile_in(LAUNCHER % 3, "", *flags)
    moved, ran = compile_in("\n" * 9 + LAUNCHER % 3, "", *flags)
    assert "cicc" not in ran
    assert moved == compile_in("\n" * 9 + LAUNCHER % 3, "", *flags, options=["--no-cache"])[0]
    assert "cicc" in compile_in(LAUNCHER % 5, "", *flags)[1]


TWINS = "struct %s {\nfloat x = step(threadIdx.x);\n};\n"
USE = "__global__ void use(float *p) { *p = A().x; }\n"
# Edits after which the old lines cannot simply be moved.
UNMOVABLE = {
    "number-in-code": ("%s__global__ void k(int *p) { *p = __LINE__; }", "", "\n", []),
    "split": ("__global__ void k(float *p) { *p = step(p[1]) +%sstep(p[2]); }", " ", "\n", []),
    "swapped": ("%s" + USE, TWINS % "A" + TWINS % "B", TWINS % "B" + TWINS % "A", []),
    "quoted": ("%s__global__ void k(int *p) { *p = 1; }", "", "\n", ["-src-in-ptx"]),
    "debug": ("%s__global__ void k(int *p) { *p = 1; }", "", "\n", ["-G"]),
}


@pytest.mark.parametrize(("text", "old", "new", "flags"), UNMOVABLE.values(), ids=UNMOVABLE)
def test_the_object_does_not_tell_what_the_cache_held(compile_in, text, old, new, flags):
    flags = [*flags, *gencodes("compute_90")]
    earlier, _ = compile_in('#include "step.h"\n' + text % old, HEADER, *flags)
    source = '#include "step.h"\n' + text % new
    edited, _ = compile_in(source, HEADER, *flags)
    assert earlier != edited == compile_in(source, HEADER, *flags, options=["--no-cache"])[0]


STEP = "__device__ inline float step(float x) { return x * x; }\n"
# In each, the choice decides only which of two lines that read alike the kernel comes from.
TWINS = {
    "branches": (
        "constexpr bool first = %s;\ntemplate <class T> __global__ void k(T *p) {\n"
        "if constexpr (first && sizeof(T) == 4)\n*p *= p[1];\nelse\n*p *= p[1];\n}\n"
        "template __global__ void k(float *);\n",
        ("true", "false"),
    ),
    "functions with braces in their heads": (
        "struct Tag {};\n"
        + "__device__ inline float %s(float x, Tag = {}) {\nreturn x * x;\n}\n" * 2
        + "__global__ void k(float *p) { *p = f(p[1]); }\n",
        (("g", "f"), ("f", "g")),
    ),
    "members' initialisers": (
        STEP
        + "".join(
            f"namespace {n} {{ struct S {{\nfloat x = step(threadIdx.x);\n}}; }}\n" for n in "ab"
        )
        + "using T = %s::S;\n__global__ void k(float *p) { T t{}; *p = t.x; }\n",
        ("a", "b"),
    ),
}


@pytest.mark.parametrize("kind", TWINS)
def test_a_line_is_not_taken_for_its_twin(compile_in, kind):
    source, (before, after) = TWINS[kind]
    flags = ["-std=c++17", *gencodes("compute_90")]
    old, new = (compile_in(source % choice, "", *flags)[0] for choice in (before, after))
    assert old != new == compile_in(source % after, "", *flags, options=["--no-cache"])[0]


def test_architectures_do_not_share_a_statement_that_ends_on_other_lines(compile_in):
    source = f"""{STEP}__global__ void slow(float *p) {{
        #pragma unroll
        for (int i = 0; i < 300; i++) p[i * threadIdx.x] = sinf(p[i]); }}
        __global__ void k(float *p) {{
            *p = p[1] +
        #if __CUDA_ARCH__ >= 900
                step(p[2]);
        #else
                step(p[2]);
        #endif
        }}
    """
    flags = gencodes("compute_80", "compute_90")
    shared = compile_in(source, "", *flags)[0]
    assert shared == compile_in(source, "", *flags, options=["--no-cache", "--no-share"])[0]
