"""What narrowing must leave out, for a compile to be quick or its object to be shared."""

import os
import shutil

import pytest
from support import cuobjdump, run, write_files
from support.narrowing import FLAGS, HEAVY, kept_percent, lay_out, output_of
from support.specimens import NVCC


def test_a_trait_for_derived_classes_does_not_bring_in_their_base(compile_main, tmp_path):
    library = f"""#include <type_traits>
        struct Node {{ Node() {{ {HEAVY} }} }};
        template <class T, class = void> struct Traits {{}};
        template <class T> struct Traits<T, std::enable_if_t<std::is_base_of_v<Node, T>>> {{}};"""
    lay_out(tmp_path, library, "int answer() { return sizeof(Traits<int>); }")
    assert kept_percent(compile_main()) < 20


def test_an_explicit_conversion_brings_in_no_overload(compile_main, tmp_path):
    library = f"""struct Heavy {{ Heavy() {{ {HEAVY} }} }};
        struct Size {{ template <class T> explicit operator T() const {{ return T(); }} }};
        inline int f(Heavy) {{ return 1; }} inline int f(...) {{ return 2; }}"""
    lay_out(tmp_path, library, "int answer() { return f(Size()); }")
    assert kept_percent(compile_main()) < 20


@pytest.mark.parametrize(
    "member", ["Node(int, int) { %s }", "virtual void idle() { %s }", "void operator()() { %s }"]
)
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_code_that_nothing_calls_is_left_out(compile_main, tmp_path, member, compiler):
    library = f"""struct Node {{ virtual ~Node() {{}} {member % HEAVY} int rank = 0; }};
        inline int rank_of(Node *node) {{ return node ? node->rank : 7; }}"""
    lay_out(tmp_path, library, "int answer() { return rank_of(nullptr); }")
    result = compile_main("-fPIC", "-Wall", "-Wextra", "-Werror", compiler=compiler)
    assert kept_percent(result) < 20
    assert output_of(tmp_path) == "7"


def test_a_namesake_of_a_virtual_function_brings_no_table(compile_main, tmp_path):
    library = f"""struct Other {{ virtual int copy(); }}; struct Base {{ virtual ~Base(); }};
        struct Table : Base {{ Table(int, int) {{ {HEAVY} }} int copy(); int size; }};
        inline int Table::copy() {{ return 1; }}
        inline int size_of(Table *table) {{ return table ? table->size : 0; }}"""
    lay_out(tmp_path, library, "int answer() { return size_of(nullptr); }")
    assert kept_percent(compile_main()) < 20


def test_namesakes_of_a_member_are_not_taken_for_called(compile_main, tmp_path):
    library = f"""struct Other {{ virtual int depth(); }};
        struct Big {{ int depth() {{ {HEAVY} return 0; }} int index(int) {{ {HEAVY} return 0; }} }};
        struct Place {{ Place(int at) : index(at) {{}} int index; }};
        struct Device {{ int index() {{ return depth(); }} int depth() {{ return 1; }} }};"""
    program = "int answer() { return Device().index() + sizeof Place(1) + sizeof(Big); }"
    lay_out(tmp_path, library, program)
    assert kept_percent(compile_main()) < 20


@pytest.mark.parametrize(("view", "is_read"), [("auto &&", False), ("IListRef<int> ", True)])
def test_a_list_that_is_only_viewed_brings_no_code(compile_main, tmp_path, view, is_read):
    library = f"""struct Value {{ Value(int) {{ {HEAVY} }} }};
        template <class T> struct List {{ List(T item) {{ Value value(item); }} }};
        template <class T> struct IListRefTagImplBase {{ using list_type = List<T>; }};
        template <class T> struct IListRef {{ typename IListRefTagImplBase<T>::list_type *all; }};
        inline IListRef<int> none() {{ return {{}}; }}"""
    lay_out(tmp_path, library, f"int answer() {{ {view}view = none(); return !view.all; }}")
    result = compile_main()
    assert "on the tight level" in result.stderr and (kept_percent(result) > 20) == is_read


def test_a_class_that_only_an_operator_converts_to_is_a_sketch(compile_main, tmp_path):
    library = f"""struct Key {{}};
        struct Text {{ Text(Key) {{}}
            constexpr operator int() {{ if (0) {{ {HEAVY} }} return 0; }} }};
        inline bool operator==(const Text &, const Text &) {{ return true; }}"""
    lay_out(tmp_path, library, "int answer() { return sizeof(Key) == 1; }")
    assert kept_percent(compile_main()) < 20


def test_a_function_object_converts_to_nothing(compile_main, tmp_path):
    """The standard library has such objects since C++20, and they must not bring every operator."""
    library = f"""constexpr struct Copy {{ template <class T> T operator()(T); }} copy{{}};
        struct Heavy {{ Heavy() {{ {HEAVY} }} }};
        bool operator==(Heavy, int);"""
    lay_out(tmp_path, library, "int answer() { return 1 == 1; }")
    assert kept_percent(compile_main()) < 20


def test_a_call_of_a_member_brings_no_function_of_that_name(compile_main, tmp_path):
    library = f"""namespace at {{ struct Tag {{}}; template <class T> void load(T) {{ {HEAVY} }}
        struct Cell {{ int get() {{ return load(Tag{{}}); }} int load(Tag) {{ return 1; }} }}; }}"""
    lay_out(tmp_path, library, "int answer() { return at::Cell().get(); }")
    assert kept_percent(compile_main()) < 20
    assert output_of(tmp_path) == "1"


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--extended-lambda", "-DLAMBDA"]], ids=["plain", "lambda"])
def test_real_cub_and_thrust(compile_main, tmp_path, flags):
    program = """#include <cub/cub.cuh>
        #include <thrust/device_vector.h>
        #include <thrust/reduce.h>
        #include <thrust/for_each.h>
        struct Pair { int a, b; };
        __host__ __device__ Pair operator+(Pair l, Pair r) { return {l.a + r.a, l.b + r.b}; }
        Pair total(thrust::device_vector<Pair> &pairs, int *keys, size_t size) {
            cub::DeviceScan::ExclusiveSum(nullptr, size, keys, keys, 8);
        #ifdef LAMBDA
            thrust::for_each(pairs.begin(), pairs.end(), [] __device__(Pair &p) { p.a++; });
        #endif
            return thrust::reduce(pairs.begin(), pairs.end(), Pair{});
        }"""
    write_files(tmp_path, {"main.cu": program})
    result = compile_main(
        "-arch=sm_80", *flags, options=["--verify"], compiler=NVCC, source="main.cu"
    )
    assert kept_percent(result) < 70 and "on the tight level" in result.stderr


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
        #include <pyport.h>
        extern "C" { inline void idle(PyObject *p) { static_assert(sizeof *p >= 8); } }"""
    lay_out(tmp_path, library, f"int answer() {{ {body} }}")
    for size, answer in zip([8, 16], answers, strict=True):
        header = f"typedef struct _object PyObject;\nstruct _object {{ char head[{size}]; }};\n"
        header += f"typedef struct {{ enum {{ fine = {size} }} kind; }} PyStatus;\n"
        write_files(tmp_path, {f"python{size}/pyport.h": header})
        result = compile_main(f"-Ipython{size}")
        assert output_of(tmp_path) == answer
    assert ("came from the cache" in result.stderr) == (len(set(answers)) == 1)


@pytest.mark.parametrize(
    ("library", "call"),
    [
        pytest.param(
            "template <class T = int> int f() { return 1; } namespace at { int f(A, Heavy = {}); }",
            "f() + f<int>()",
            id="no arguments",
        ),
        pytest.param(
            """int f(int); inline int g() { return f(1); }
            namespace at { inline int f(A) { return sizeof(Heavy); } }""",
            "g()",
            id="later overload",
        ),
        pytest.param(
            """struct B { friend int f(B); };
            namespace at { inline int f(A) { return sizeof(Heavy); } }""",
            "sizeof(B) + at::A().f",
            id="friend",
        ),
        pytest.param(
            """template <class T> struct Box { Box(T) {} };
            namespace at { template <class> struct Box { Heavy heavy; }; Box(A) -> Box<A>; }""",
            "sizeof(Box(1))",
            id="deduction guide",
        ),
        pytest.param(
            """namespace at { template <int> int get(A) { return sizeof(Heavy); }
            inline int free(A) { return sizeof(Heavy); }
            inline int equal(A) { return sizeof(Heavy); } }""",
            "0",
            id="names that the compiler knows",
        ),
        pytest.param(
            """template <class... T> struct Row { Heavy heavy; };
            template <class... T> int operator+(const Row<T...> &, int);""",
            "0",
            id="pack",
        ),
        pytest.param(
            """struct Any { template <class T> operator T &(); using Box = int; };
            namespace in { template <class T> struct Box { Heavy heavy; }; } using in::Box;
            template <class T> int f(Box<T> &); int f(...);""",
            "f(Any())",
            id="deduced reference",
        ),
        pytest.param(
            """template <class T> struct Stream { Heavy heavy; template <class U> void put(U); };
            typedef Stream<char> stream; extern template void stream::put(int);""",
            "0",
            id="instantiation through an alias",
        ),
    ],
)
def test_what_no_call_can_choose_is_left_out(compile_main, tmp_path, library, call):
    common = f"struct Heavy {{ template <class = int> Heavy() {{ {HEAVY} }} }};"
    common += "namespace at { struct A { int f; }; }"
    lay_out(tmp_path, common + library, f"int answer() {{ return sizeof(at::A) + {call}; }}")
    result = compile_main()
    assert kept_percent(result) < 10 and "on the tight level" in result.stderr


def test_an_instantiation_through_an_alias_stays_with_its_class(compile_main, tmp_path):
    library = """template <class T> struct Stream { template <class U> int put(U) { return 1; } };
        typedef Stream<char> stream; extern template int stream::put(int);"""
    lay_out(tmp_path, library, "int answer() { return Stream<char>().put(1); }")
    assert kept_percent(compile_main()) < 10
    assert " U int Stream<char>::put<int>(int)" in run("nm", "-C", tmp_path / "main.o").stdout


@pytest.mark.parametrize("use", ["0", "swap(1)"])
def test_a_gpus_constant_stays_without_its_code(compile_main, tmp_path, use):
    heavy = "value++;" * 50000
    library = f"""#include <cuda/std/__cccl/version.h>
        struct Swap {{ template <class T> int operator()(T value) const {{
            if constexpr (sizeof value == 1) {{ {heavy} }} return 1; }} }};
        #ifdef __CUDA_ARCH__
        __device__ constexpr auto swap = Swap{{}};
        #else
        inline constexpr auto swap = Swap{{}};
        #endif"""
    program = f"__global__ void kernel() {{}} int answer() {{ return {use}; }}"
    lay_out(tmp_path, library, program, "main.cu", "cuda/std/library.h")
    write_files(tmp_path, {"include/cuda/std/__cccl/version.h": ""})
    result = compile_main("-arch=sm_80", options=["--verify"], compiler=NVCC, source="main.cu")
    assert "on the tight level" in result.stderr
    assert "swap" in cuobjdump("-ptx", tmp_path / "main.o")
    assert (kept_percent(result) < 45) == (use == "0")


def test_installations_share_an_object_however_often_they_declare_a_type(warpwheel, tmp_path):
    """gcc reads the second copy of a header unless both have the same time."""
    stub = "#pragma once\nstruct _object;\nusing PyObject = _object;\n"
    library = "#include <c10/stub.h>\n#include <torch/stub.h>\ninline PyObject *held;"
    lay_out(tmp_path, library, "int answer() { return held == nullptr; }")
    for age, reads in [(0, 1), (100, 2)]:
        folder = tmp_path / f"torch{age}"
        shutil.copytree(tmp_path / "include", folder / "include")
        shutil.copy(tmp_path / "main.cpp", folder)
        write_files(folder, {"include/c10/stub.h": stub, "include/torch/stub.h": stub})
        os.utime(folder / "include/c10/stub.h", (1000, 1000))
        os.utime(folder / "include/torch/stub.h", (1000 + age, 1000 + age))
        text = run("g++", *FLAGS, "-E", "main.cpp", cwd=folder).stdout
        assert text.count("struct _object;") == reads
        command = ("g++", *FLAGS, "-c", "main.cpp")
        result = warpwheel("cc", "-v", "--base-dir", folder, "--", *command, cwd=folder)
    assert "came from the cache" in result.stderr


@pytest.mark.slow
def test_a_scan_keeps_little_of_the_rest_of_cub(compile_main, tmp_path):
    program = """#include <cooperative_groups.h>
        #include <cub/device/device_scan.cuh>
        #include <thrust/scan.h>
        __global__ void rank(int *out) { *out = cooperative_groups::this_thread_block().size(); }
        void scan(int *keys, size_t size) {
            cub::DeviceScan::ExclusiveSum(nullptr, size, keys, keys, 8);
        }"""
    write_files(tmp_path, {"main.cu": program})
    flags = ("-arch=sm_80", "-std=c++17")
    result = compile_main(*flags, options=["--verify"], compiler=NVCC, source="main.cu")
    assert kept_percent(result) < 45 and "on the tight level" in result.stderr
