"""Narrowing may make a compile fail and fall back, but must never change what a program does."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest
from support import find_program, gpu_images, run, write_files
from support.narrowing import FLAGS, HEAVY, kept_percent, lay_out, output_of, read_cases
from support.specimens import NVCC, gencodes

# Only the attribute's text names `target`, and narrowing does not read strings.
NEEDS_EVERYTHING = 'extern "C" { static int target() { return 4; } }\n'
NAMES_IN_A_STRING = 'int answer() __attribute__((alias("target")));\n'
CASES = [pytest.param(*case, name.endswith("!"), id=name) for name, *case in read_cases()]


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
    assert ("fell to the loose level: with fewer declarations" in result.stderr) == is_loose


@pytest.mark.parametrize("place", ["%s", "struct Idle { %s };", "inline void idle() { %s }"])
def test_a_librarys_assertion_stops_the_compile(compile_main, tmp_path, place):
    assertion = 'static_assert(sizeof(Header) == 4, "wrong ABI");'
    library = "enum Kind { A }; struct Header { Kind kind; };" + place % assertion
    lay_out(tmp_path, library, "int answer() { return 0; }")
    assert kept_percent(compile_main()) < 50
    assert "wrong ABI" in compile_main("-fshort-enums", status=1).stderr


def test_a_pragma_in_an_unused_function_goes_with_it(compile_main, tmp_path):
    library = "inline float idle(float a) {\n#pragma clang fp reassociate(on)\nreturn a + 1; }"
    program = """volatile float value = 2.25f;
        int answer() { return 4 * ((value + 12582912.0f) - 12582912.0f); }"""
    lay_out(tmp_path, library, program)
    assert kept_percent(compile_main("-O2", "-fno-signed-zeros", "-fPIC", compiler="clang++")) < 50
    assert output_of(tmp_path) == "8"


def test_a_program_that_reads_columns_is_compiled_from_its_source(compile_main, tmp_path):
    line = "int answer() { return A_LONG_MACRO + std::source_location::current().column(); }"
    lay_out(tmp_path, "#include <source_location>\n#define A_LONG_MACRO 0", line)
    run("g++", *FLAGS, "main.cpp", "-o", "plain", cwd=tmp_path)
    assert "may read a source column" in compile_main().stderr
    assert output_of(tmp_path) == run(tmp_path / "plain").stdout


def test_a_template_ahead_of_python_finds_its_classes_complete(compile_main, tmp_path):
    library = """struct _object;
        template <class T> int is_complete(T *) { return requires { sizeof(T); }; }
        template <class T> int ask(T) { return is_complete(static_cast<_object *>(T())); }
        #include <pyport.h>"""
    lay_out(tmp_path, library, "int answer() { return ask(nullptr); }")
    write_files(tmp_path, {"python/pyport.h": "struct _object { int count; };\n"})
    run("g++", *FLAGS, "-Ipython", "main.cpp", "-o", "plain", cwd=tmp_path)
    assert kept_percent(compile_main("-Ipython")) < 50
    assert output_of(tmp_path) == run(tmp_path / "plain").stdout == "1"


@pytest.mark.parametrize(
    "library",
    [
        pytest.param(
            """struct Box { static int five() { return 5; } };
            inline int ask() { Box box; return box.five(); }""",
            id="function",
        ),
        pytest.param(
            """struct Box { virtual void f() {} Box(const Box &) : n(5) {} int n; };
            alignas(8) inline char room[16];
            inline int ask() { auto copy = *(Box *)room; return copy.n; }""",
            id="constructor",
        ),
    ],
)
@pytest.mark.parametrize(
    "command", ["g++ -w", "g++ -O2", "g++ -O2 -flto", "clang++ -fPIC -w -O2", "nvcc -w"]
)
def test_a_stub_that_is_called_fails_the_tight_level(compile_main, tmp_path, library, command):
    """With link-time optimisation nothing would refuse it in time, so there are no stubs."""
    compiler, *flags = command.split()
    source = "main.cu" if compiler == "nvcc" else "main.cpp"
    lay_out(tmp_path, library, "int answer() { return ask(); }", source)
    result = compile_main(*flags, compiler=find_program(compiler), source=source)
    assert bool(re.search("loose level: .*was left out", result.stderr)) != ("-flto" in flags)
    run(find_program(compiler), *flags, "main.o", "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main").stdout == "5"


def test_no_stubs_where_any_inline_function_may_be_constexpr(compile_main, tmp_path):
    library = """#include <stack>
        struct Sevens { using value_type = int; using reference = int; using size_type = int;
            using const_reference = int; int back() const { return 7; } };
        template <int> struct Number {};
        template <class T> constexpr bool folds = requires { typename Number<T().top()>; };"""
    lay_out(tmp_path, library, "int answer() { return folds<std::stack<int, Sevens>>; }")
    assert "on the tight level" in compile_main("-fimplicit-constexpr").stderr
    assert output_of(tmp_path) == "1"


def test_a_function_that_is_declared_pure_is_no_stub(compile_main, tmp_path):
    library = """namespace { struct Box {
            __attribute__((const)) static int five() { return 5; } }; }
        inline int ask() { Box box; return box.five(); }"""
    lay_out(tmp_path, library, "volatile int on = 1; int answer() { return on ? ask() : 3; }")
    assert "on the tight level" in compile_main("-O2", "-fPIC", compiler="clang++").stderr
    assert output_of(tmp_path) == "5"


@pytest.mark.parametrize(
    ("third_party", "library", "program"),
    [
        pytest.param(
            """inline int count;
            template <class T> struct Counted { static inline int done = ++count; };""",
            "inline int unused() { return other::Counted<int>::done; }",
            "int answer() { return other::count; }",
            id="start-up code",
        ),
        pytest.param(
            """template <class T, class = void> struct Whole { enum { n = 1 }; };
            template <class T> struct Whole<T, decltype(void(sizeof(T)))> { enum { n = 2 }; };""",
            "struct Late; inline int unused() { return other::Whole<Late>::n; } struct Late {};",
            "int answer() { return other::Whole<Late>::n; }",
            id="trait",
        ),
        pytest.param(
            """inline int count; struct Key {};
            template <class T> struct Counted { static inline int done = ++count; };
            template <class T> int hook(T) { return Counted<T>::done; } }
            inline other::Key make_key() { return {}; } namespace {""",
            "inline int unused() { return hook(make_key()); }",
            "int answer() { return other::count; }",
            id="by its arguments",
        ),
    ],
)
def test_an_unused_function_instantiates_a_third_partys_template(
    compile_main, tmp_path, third_party, library, program
):
    lay_out(tmp_path, f"#include <other.h>\n{library}", program)
    write_files(tmp_path, {"include/other.h": f"namespace other {{ {third_party} }}\n"})
    assert kept_percent(compile_main()) < 50
    assert output_of(tmp_path) == "1"


def test_start_up_code_is_not_laid_to_a_librarys_namesake(compile_main, tmp_path):
    library = f"namespace at {{ struct Tensor {{}}; inline void idle(Tensor) {{ {HEAVY} }} }}"
    program = """int count; int answer() { return count; }
        namespace mine { template <class T> struct Tensor { static inline int id = ++count; }; }"""
    lay_out(tmp_path, library, program)
    assert kept_percent(compile_main()) < 20


def test_a_gpus_pass_gets_only_the_host_code_that_it_needs(compile_main, tmp_path):
    library = """namespace at { struct Tag {};
        template <class T> void dispatch(T tag) { hook(tag, 1); }
        inline void launch() { dispatch(Tag{}); }
        __host__ __device__ inline int both();
        inline int both() { return 3; }
        inline int on_host() {
        #ifdef __CUDA_ARCH__
            this_would_fail_cicc();
        #endif
            return 1;
        } }"""
    program = """template <class T> __global__ void mine(T *p) { *p = at::both(); }
        namespace at { template <class T> void hook(Tag, T) { mine<T><<<1, 1>>>(nullptr); } }
        int answer() { at::launch(); return at::on_host(); }"""
    lay_out(tmp_path, library, program, source="main.cu")
    result = compile_main("-arch=sm_80", "--no-compress", compiler=NVCC, source="main.cu")
    assert "on the tight level" in result.stderr
    assert b".text._Z4mineIi" in (tmp_path / "main.o").read_bytes()


def test_a_gpus_pass_keeps_each_way_to_a_launch(compile_main, tmp_path):
    library = """#include <unordered_set>
        template <int N> __global__ void kernel() {}
        template <int N> int go() { kernel<N><<<1, 1>>>(); return 0; }
        template <int N> struct Launcher { void start() { go<N>(); } };
        inline Launcher<1> get() { return {}; }
        inline auto deduce() { return Launcher<2>(); }
        struct Holder { Launcher<3> part; void run() { part.start(); } };
        inline void take(int = go<4>()) {}
        namespace at { template <class T> struct Box { int operator==(Box) const { return 1; } };
            struct Range {}; template <class T> void walk(T all) { for (int x : all) (void)x; }
            template <class T> void add() { std::unordered_set<Box<T>>().insert({}); } }
        inline void one() { get().start(); } inline void two() { deduce().start(); }
        inline void four() { take(); } inline void five() { at::add<int>(); }
        inline void six() { at::walk(at::Range{}); }"""
    program = """template <class T> struct std::hash<at::Box<T>> {
            size_t operator()(at::Box<T>) const { return go<5>(); } };
        namespace at { template <int N = 6> int *begin(Range) { go<N>(); return 0; }
            int *end(Range) { return 0; } }
        int answer() { one(); two(); Holder().run(); four(); five(); six(); return 0; }"""
    lay_out(tmp_path, library, program, source="main.cu")
    compile_main("-arch=sm_80", "--no-compress", compiler=NVCC, source="main.cu")
    found = re.findall(rb"\.nv\.info\._Z6kernelILi(\d)", (tmp_path / "main.o").read_bytes())
    assert b"".join(sorted(set(found))) == b"123456"


def test_a_destructor_that_the_compiler_guesses_finds_its_table(compile_main, tmp_path):
    library = """void outside(void *);
        template <class T> struct unique_ptr { T *item; ~unique_ptr() { delete item; } };
        struct Node { virtual ~Node() { outside(this); } virtual int idle() { return 1; } };
        unique_ptr<Node> make();"""
    lay_out(tmp_path, library, "int answer() { return make().item != nullptr; }")
    assert "on the tight level" in compile_main("-O3").stderr


def test_a_librarys_test_for_a_constant_keeps_its_code(compile_main, tmp_path):
    """Narrowing words it in a way that is cheaper for NVIDIA's front end."""
    program = """__global__ void step(int **p, int n) {
            std::advance(*p, n); std::advance(p[1], 1); }
        int answer() { int a[3], *p = a; std::advance(p, 2); return p - a; }"""
    lay_out(tmp_path, "#include <iterator>", program, source="main.cu")
    flags = ("-arch=sm_80", "-O2", "--expt-relaxed-constexpr")
    result = compile_main(*flags, options=["--verify"], compiler=NVCC, source="main.cu")
    assert "on the tight level" in result.stderr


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


@pytest.mark.parametrize(
    ("pragma", "value"), [("pack(push, PACKING)", "1"), ("options align=PACKING", "packed")]
)
def test_clang_gets_the_macro_that_a_pragma_holds(compile_main, tmp_path, pragma, value):
    program = f"""#define PACKING {value}
        #pragma {pragma}
        struct Packed {{ char tag; int value; }};
        int answer() {{ return sizeof(Packed); }}"""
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


VERIFIED = """int outside(int), other(int);
    int idle(); inline const char *unused() { return "unused"; }
    static int started = outside(1001);
    static const int table[] = {1, 1002, 3};
    inline const char *text() { return "1003"; }
    struct Shape { virtual int sides() { return 1004; } char room[1005]; };
    inline double half(double x) { return x * 1006.5; }
    namespace std { template <class T> void reserve(T n) { outside(n); } }
    namespace std { template <class T> constexpr T min(T a, T b) { return b < a ? b : a; } }
    int clamped(int n) { return std::min(n, 1008); }
    template <class T> struct Box { T get() { return 1; } }; template struct Box<int>;
    __attribute__((weak)) int hook() { return 1; }
    __attribute__((weak)) int maybe();
    __attribute__((visibility("hidden"))) int shy() { std::reserve(1); return maybe(); }
    __attribute__((used, section("registry"))) static int entry = 1007;
    static int renamed() __attribute__((weakref("first")));
    int calls_renamed() { return renamed(); }"""
USES_VERIFIED = """Shape *make() { return new Shape; }
    int answer() { return table[other(started)] + text()[other(0)] + half(other(1)); }"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_verify_passes_what_is_the_same(compile_main, tmp_path, compiler, level):
    lay_out(tmp_path, VERIFIED, USES_VERIFIED)
    assert kept_percent(compile_main(level, compiler=compiler, options=["--verify"])) < 50


def test_verify_passes_whatever_gcc_instantiates_first(compile_main, tmp_path):
    """gcc knows that `middle` cannot throw only if it has instantiated `inner` before."""
    library = """template <class T> int inner(T) { return 1; }
        template <class T> int middle(T value) { return inner(value); }
        template <class T> int outer(T value) noexcept { return middle(value); }
        inline int unused() { return inner(1); }"""
    lay_out(tmp_path, library, "int answer() { return outer(1); }")
    assert kept_percent(compile_main(options=["--verify"])) < 50


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize(
    "fault",
    [
        pytest.param("s/static int started = outside(1001)/static int started/", id="start-up"),
        pytest.param("s/1001/2001/", id="initialiser"),
        pytest.param("s/1002/2002/", id="table"),
        pytest.param("s/1003/2003/", id="string"),
        pytest.param("s/1004/2004/", id="virtual function"),
        pytest.param("s/1005/2005/", id="layout"),
        pytest.param("s/1006/2006/", id="constant"),
        pytest.param("s/other(0)/outside(0)/", id="callee"),
        pytest.param("s/std::reserve(1);//", id="standard call"),
        pytest.param("s/std::min(n, 1008)/2008/", id="standard accessor"),
        pytest.param("s/template struct Box<int>;//", id="explicit instantiation"),
        pytest.param("/int hook/d", id="weak definition"),
        pytest.param("s/__attribute__((weak)) int maybe/int maybe/", id="weak reference"),
        pytest.param("s/hidden/default/", id="visibility"),
        pytest.param("s/registry/elsewhere/", id="section"),
        pytest.param("s/1007/2007/", id="entry of a section"),
        pytest.param("s/first/second/", id="weak alias"),
    ],
)
def test_verify_fails_on_a_difference(compile_main, tmp_path, compiler, fault):
    """This compiler spoils narrowed text, which it knows by the lack of ballast."""
    script = f"""#!/bin/sh
        for word; do case $word in *.ii)
            [ ! -f "$word" ] || grep -q ballast999 "$word" || sed -i '{fault}' "$word"
        esac; done
        exec "{find_program(compiler)}" "$@"
        """
    lay_out(tmp_path, VERIFIED, USES_VERIFIED)
    write_files(tmp_path, {compiler: script})
    (tmp_path / compiler).chmod(0o755)
    result = compile_main("-O2", compiler=tmp_path / compiler, options=["--verify"], status=1)
    assert "does not pass `--verify`" in result.stderr
    assert re.search("when narrowed, and|only the untouched object has", result.stderr)
    assert not (tmp_path / "main.o").exists()


@pytest.mark.parametrize("header", ["ATen/kernels.cuh", "ATen/kernels.h"])
def test_a_kernel_launched_only_from_an_unused_function_stays(compile_main, tmp_path, header):
    library = """template <class T> __global__ void library_kernel(T *p) { *p = 1; }
        inline void idle(float *p) { library_kernel<<<1, 1>>>(p); }
        inline __device__ int pick(long) { return 1; }
        inline __device__ int pick(int) { return 2; }"""
    program = "__global__ void mine(int *p) { *p = pick(0); }\nint answer() { return 0; }"
    lay_out(tmp_path, library, program, source="main.cu", header=header)
    result = compile_main("-arch=sm_80", options=["--verify"], compiler=NVCC, source="main.cu")
    assert kept_percent(result) < 100
    assert gpu_images(tmp_path / "main.o")
    assert b"library_kernelIfE" in (tmp_path / "main.o").read_bytes()


def test_a_folder_named_thrust_does_not_hold_thrust(compile_main, tmp_path):
    library = """inline int count;
        template <class T> struct Reg { static inline int id = ++count; };
        inline int idle() { return Reg<int>::id; }"""
    lay_out(tmp_path, library, "int answer() { return count; }", header="torch/thrust/library.h")
    assert kept_percent(compile_main()) < 100
    assert output_of(tmp_path) == "1"


@pytest.mark.parametrize(
    ("use", "first_error"), [("", "refused_by_ptxas"), ("spoiled();", "second_front_end")]
)
def test_ptxas_goes_before_the_next_architecture_only_once_it_has_failed(
    compile_main, tmp_path, monkeypatch, use, first_error
):
    """The last level has both errors. Unless `spoiled` is used, the first has ptxas's alone."""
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


TORCH_MODULE = """#include <torch/extension.h>
using namespace torch::autograd;
struct Twice : Function<Twice> {
  static at::Tensor forward(AutogradContext *context, const at::Tensor &x) {
    context->saved_data["factor"] = 2;
    return x * 2;
  }
  static variable_list backward(AutogradContext *context, variable_list gradients) {
    return {gradients[0] * context->saved_data["factor"].toInt()};
  }
};
at::Tensor tail(const at::Tensor &x) { return x.index({torch::indexing::Slice(1)}); }
bool is_absent(std::optional<at::ScalarType> type) { return type == std::nullopt; }
TORCH_LIBRARY(narrowed, m) { m.def("tail(Tensor x) -> Tensor"); }
TORCH_LIBRARY_IMPL(narrowed, CompositeImplicitAutograd, m) { m.impl("tail", &tail); }
PYBIND11_MODULE(narrowed, m) {
  m.def("twice", [](torch::Tensor t) { return Twice::apply(t); });
  m.def("tail", [](torch::Tensor t) {
    auto op = c10::Dispatcher::singleton().findSchemaOrThrow("narrowed::tail", "");
    return op.typed<decltype(tail)>().call(c10::IValue(t).toTensor());
  });
  m.def("device_count", [] { return torch::cuda::device_count(); });
#if PY_VERSION_HEX >= 0x03000000
  m.attr("python") = PY_VERSION_HEX;
#endif
}
"""
TORCH_CHECK = """import sys, torch, narrowed
assert narrowed.twice(torch.ones(2)).tolist() == [2, 2]
x = torch.ones(3, requires_grad=True)
narrowed.twice(narrowed.tail(x)).sum().backward()
assert x.grad.tolist() == [0, 2, 2]
assert narrowed.device_count() == torch.cuda.device_count()
assert narrowed.python == sys.hexversion
"""


@pytest.mark.slow
def test_real_torch(compile_main, tmp_path):
    root = Path(pytest.importorskip("torch").__file__).parent
    folders = ("include", "include/torch/csrc/api/include")
    flags = [f"-I{root / folder}" for folder in folders] + [f"-I{sysconfig.get_path('include')}"]
    write_files(tmp_path, {"main.cpp": TORCH_MODULE})
    result = compile_main("-fPIC", *flags)
    assert kept_percent(result) < 30 and "on the tight level" in result.stderr
    assert " U torch::cuda::device_count()" in run("nm", "-C", tmp_path / "main.o").stdout
    libraries = (f"-L{root / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch_python")
    run("g++", "-shared", "main.o", *libraries, "-o", "narrowed.so", cwd=tmp_path)
    run(sys.executable, "-c", TORCH_CHECK, cwd=tmp_path)


@pytest.mark.parametrize(
    ("library", "body"),
    [
        pytest.param(
            """template <class...> struct Box { Box(int) {} };
            template <class... T> int f(Box<T..., int>) { return 2; }
            inline int f(...) { return 1; }""",
            "return f(0);",
            id="a pack that is not last",
        ),
        pytest.param(
            """namespace at { struct A {}; extern "C" int f(A); }
            inline int use() { return f(at::A{}); }
            namespace b { struct B {}; extern "C" inline int f(at::A) { return 2; } }""",
            "b::B other; return use();",
            id="a C function that is defined elsewhere",
        ),
        pytest.param(
            """struct From {};
            struct To { To(From) { value = 2; } virtual ~To() {} int value; };
            inline int f(const To &to) { return to.value; }""",
            "struct Guard { ~Guard() {} } guard; return f(From());",
            id="a constructor that may throw",
        ),
    ],
)
def test_meaning_is_kept_for_clang(compile_main, tmp_path, library, body):
    lay_out(tmp_path, library, f"int answer() {{ {body} }}")
    assert kept_percent(compile_main("-fPIC", compiler="clang++")) < 50
    assert output_of(tmp_path) == "2"
