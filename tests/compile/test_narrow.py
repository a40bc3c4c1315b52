"""Narrowing may make a compile fail and fall back, but must never change what a program does."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest
from support import find_program, gpu_images, run, write_files
from support.narrowing import FLAGS, lay_out, read_cases
from support.specimens import NVCC, gencodes

# Only the attribute's text names `target`, and narrowing does not read strings.
NEEDS_EVERYTHING = 'extern "C" { static int target() { return 4; } }\n'
NAMES_IN_A_STRING = 'int answer() __attribute__((alias("target")));\n'
CASES = [pytest.param(*case, name.endswith("!"), id=name) for name, *case in read_cases()]


def output_of(folder, *flags):
    run("g++", *flags, "main.o", "-o", "main", cwd=folder)
    return run(folder / "main").stdout


def kept_percent(result):
    found = re.search(r"narrowed to (\d+)%", result.stderr)
    return int(found[1]) if found else 100


@pytest.fixture
def compile_main(warpwheel, tmp_path):
    def compile_with(*flags, options=(), compiler="g++", source="main.cpp", status=0):
        command = (compiler, *FLAGS, *flags, "-c", source, "-o", "main.o")
        return warpwheel("cc", "-v", *options, "--", *command, cwd=tmp_path, status=status)

    return compile_with


def failed_compiles(folder):
    log = folder / "failures"
    return len(log.read_text().split()) if log.exists() else 0


def counting_compiler(folder):
    """A g++ that notes each failure, which tells at which level a compile ended."""
    path = folder / "bin" / "g++"
    real = find_program("g++")
    script = f'#!/bin/sh\n"{real}" "$@" || {{ echo failed >> "{folder}/failures"; exit 1; }}\n'
    write_files(folder, {"bin/g++": script})
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(("library", "program", "expected", "flags", "is_loose"), CASES)
def test_meaning_is_kept(compile_main, tmp_path, library, program, expected, flags, is_loose):
    lay_out(tmp_path, library, program)
    run("g++", *FLAGS, *flags, "main.cpp", "-o", "plain", cwd=tmp_path)
    assert run(tmp_path / "plain").stdout == expected
    result = compile_main(*flags, compiler=counting_compiler(tmp_path))
    assert output_of(tmp_path, *flags) == expected
    assert kept_percent(result) < 50, result.stderr
    assert failed_compiles(tmp_path) == is_loose


def test_a_trait_for_derived_classes_does_not_bring_in_their_base(compile_main, tmp_path):
    calls = "".join(f"ballast{n}(0);" for n in range(1000))
    library = f"""#include <type_traits>
        struct Node {{ Node() {{ {calls} }} }};
        template <class T, class = void> struct Traits {{}};
        template <class T> struct Traits<T, std::enable_if_t<std::is_base_of_v<Node, T>>> {{}};"""
    lay_out(tmp_path, library, "int answer() { return sizeof(Traits<int>); }")
    assert kept_percent(compile_main()) < 20


@pytest.mark.parametrize("flags", [[], ["-fopenmp"]], ids=["attribute", "pragma"])
def test_the_optimiser_finds_the_same_vector_functions(compile_main, tmp_path, flags):
    """gcc turns this `pow` into `exp`, which the source never names."""
    program = """void fill(float *__restrict y, const float *x, int n) {
        for (int i = 0; i < n; i++) y[i] = std::pow(10000.0f, x[i]); }
        int answer() { return 0; }"""
    lay_out(tmp_path, "#include <cmath>", program)
    flags = ["-O3", "-ffast-math", *flags]
    run("g++", *FLAGS, *flags, "-c", "main.cpp", "-o", "plain.o", cwd=tmp_path)
    assert kept_percent(compile_main(*flags)) < 50
    plain, narrowed = (run("nm", "-u", tmp_path / name).stdout for name in ("plain.o", "main.o"))
    assert narrowed == plain


def test_falls_back_to_the_untouched_text_and_says_why(compile_main, tmp_path):
    lay_out(tmp_path, NEEDS_EVERYTHING, NAMES_IN_A_STRING)
    result = compile_main()
    assert output_of(tmp_path) == "4"
    assert kept_percent(result) == 100
    assert re.search("could not be narrowed: .*target", result.stderr)


@pytest.mark.parametrize(
    ("compiler", "flag", "launcher"),
    [
        ("g++", "-Wall", "none"),
        ("g++", "-w", "none"),
        ("g++", "-w", "ccache"),
        ("g++", "-Wno-delete-incomplete", "none"),
        ("clang++", "-Wno-everything", "none"),
        ("nvcc", "-w", "none"),
    ],
)
def test_a_lost_destructor_is_noticed_with_warnings_off(
    compile_main, tmp_path, monkeypatch, compiler, flag, launcher
):
    """The tight level leaves out Python's classes where only earlier text names them."""
    library = """struct _object;
        inline int destroyed = 0;
        template <class T> void drop(T *object) { delete object; }
        inline void drop_one(void *object) { drop(static_cast<_object *>(object)); }
        #include <pyport.h>"""
    source = "main.cu" if compiler == "nvcc" else "main.cpp"
    lay_out(tmp_path, library, "int answer() { drop_one(new char); return destroyed; }", source)
    write_files(tmp_path, {"python/pyport.h": "struct _object { ~_object() { destroyed++; } };\n"})
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    program, options = find_program(compiler), ["--launcher", launcher]
    result = compile_main("-Ipython", flag, compiler=program, options=options, source=source)
    assert kept_percent(result) < 100, result.stderr
    assert "_object::~_object()" in run("nm", "-C", tmp_path / "main.o").stdout


def test_a_narrowed_compile_with_warnings_off_says_nothing(compile_main, tmp_path):
    lay_out(tmp_path, "", "int answer() { int unused; return 1; }")
    result = compile_main("-Wall", "-Werror", "-Werror=unused", "-w")
    assert kept_percent(result) < 50 and "unused" not in result.stderr
    assert "unused" in compile_main("-Wall").stderr


def test_clang_gets_the_macro_that_a_pragma_holds(compile_main, tmp_path):
    program = """#define PACKING 1
        #pragma pack(push, PACKING)
        struct Packed { char tag; int value; };
        #pragma pack(pop)
        int answer() { return sizeof(Packed); }"""
    lay_out(tmp_path, "", program)
    assert "a pragma may hold a macro" in compile_main("-fPIC", compiler="clang++").stderr
    assert output_of(tmp_path) == "5"


def test_errors_come_from_the_untouched_text_alone(compile_main, tmp_path):
    library = "struct Absent {};\nint f(Absent);"
    lay_out(tmp_path, library, "int answer() { return f(1); }")
    plain = run("g++", *FLAGS, "-c", "main.cpp", cwd=tmp_path, status=1)
    result = compile_main(status=1)
    assert re.findall("error: .*", result.stderr) == re.findall("error: .*", plain.stderr)
    assert "could not convert" in result.stderr
    assert "__left_out" not in result.stderr
    assert not (tmp_path / "main.o").exists()


def test_unpaired_brackets_are_left_to_the_compiler(compile_main, tmp_path):
    lay_out(tmp_path, "inline int f() <% return 3; }", "int answer() { return f(); }")
    assert kept_percent(compile_main()) == 100
    assert output_of(tmp_path) == "3"


def test_verify_passes_what_is_the_same(compile_main, tmp_path):
    lay_out(tmp_path, "int outside();\nint idle();", "int answer() { return outside(); }")
    assert kept_percent(compile_main(options=["--verify"])) < 50


def test_verify_fails_on_a_difference(compile_main, tmp_path):
    """Narrowing cannot see start-up code that only an unused function instantiates."""
    library = """int enrol();
        template <class T> struct Entry { static inline int done = enrol(); };
        inline int idle() { return Entry<int>::done; }"""
    lay_out(tmp_path, library, "int answer() { return 0; }")
    result = compile_main(options=["--verify"], status=1)
    assert "only when untouched, `start-up code` calls `enrol()`" in result.stderr
    assert not (tmp_path / "main.o").exists()


def test_a_kernel_launched_only_from_an_unused_function_stays(compile_main, tmp_path):
    library = """template <class T> __global__ void library_kernel(T *p) { *p = 1; }
        inline void idle(float *p) { library_kernel<<<1, 1>>>(p); }
        inline __device__ int pick(long) { return 1; }
        inline __device__ int pick(int) { return 2; }"""
    program = "__global__ void mine(int *p) { *p = pick(0); }\nint answer() { return 0; }"
    lay_out(tmp_path, library, program, source="main.cu", header="ATen/kernels.cuh")
    result = compile_main("-arch=sm_80", options=["--verify"], compiler=NVCC, source="main.cu")
    assert kept_percent(result) < 100
    assert gpu_images(tmp_path / "main.o")
    assert b"library_kernelIfE" in (tmp_path / "main.o").read_bytes()


@pytest.mark.parametrize(
    ("use", "first_error"), [("", "refused_by_ptxas"), ("spoiled();", "second_front_end")]
)
def test_ptxas_goes_before_the_next_architecture_only_once_it_has_failed(
    compile_main, tmp_path, monkeypatch, use, first_error
):
    """The last level has both errors. Unless `spoiled` is used, the first has only that of ptxas."""
    library = """inline __device__ void spoiled() {
        #if __CUDA_ARCH__ == 900
        second_front_end();
        #endif
        }"""
    program = f"""__global__ void kernel() {{ asm("refused_by_ptxas;"); {use} }}
        int answer() {{ return 0; }}"""
    lay_out(tmp_path, library, program, source="main.cu")
    monkeypatch.setenv("NVCC_THREADS", "1")
    result = compile_main(*gencodes("sm_80", "sm_90"), compiler=NVCC, source="main.cu", status=None)
    assert first_error in result.stderr


@pytest.mark.parametrize(
    ("body", "answers"),
    [
        ("return held() == nullptr;", ["1", "1"]),
        ("return sizeof(PyObject);", ["8", "16"]),
        ("return sizeof *held();", ["8", "16"]),
    ],
)
def test_pythons_share_an_object_that_only_passes_their_objects_along(
    compile_main, tmp_path, body, answers
):
    library = """struct _object;
        using PyObject = _object;
        inline PyObject *held() { return nullptr; }
        #include <pyport.h>"""
    lay_out(tmp_path, library, f"int answer() {{ {body} }}")
    for size, answer in zip([8, 16], answers, strict=True):
        header = f"typedef struct _object PyObject;\nstruct _object {{ char head[{size}]; }};\n"
        write_files(tmp_path, {f"python{size}/pyport.h": header})
        result = compile_main(f"-Ipython{size}")
        assert output_of(tmp_path) == answer
    assert ("came from the cache" in result.stderr) == (len(set(answers)) == 1)


TORCH_MODULE = """#include <torch/extension.h>
PYBIND11_MODULE(narrowed, m) {
  m.def("twice", [](torch::Tensor t) { return t + t; });
  m.def("device_count", [] { return torch::cuda::device_count(); });
#if PY_VERSION_HEX >= 0x03000000
  m.attr("python") = PY_VERSION_HEX;
#endif
}
"""
TORCH_CHECK = """import sys, torch, narrowed
assert narrowed.twice(torch.ones(2)).tolist() == [2, 2]
assert narrowed.device_count() == torch.cuda.device_count()
assert narrowed.python == sys.hexversion
"""


@pytest.mark.slow
def test_real_torch(compile_main, tmp_path):
    root = Path(pytest.importorskip("torch").__file__).parent
    folders = ("include", "include/torch/csrc/api/include")
    flags = [f"-I{root / folder}" for folder in folders] + [f"-I{sysconfig.get_path('include')}"]
    write_files(tmp_path, {"main.cpp": TORCH_MODULE})
    assert kept_percent(compile_main("-fPIC", *flags)) < 60
    assert " U torch::cuda::device_count()" in run("nm", "-C", tmp_path / "main.o").stdout
    libraries = (f"-L{root / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch_python")
    run("g++", "-shared", "main.o", *libraries, "-o", "narrowed.so", cwd=tmp_path)
    run(sys.executable, "-c", TORCH_CHECK, cwd=tmp_path)
