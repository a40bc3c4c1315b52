"""A build that ends well has modules that import, and one that would import does not fail."""

import sys

import pytest
from support import only_wheel, run, write_files
from support.extensions import HEADER, answer_from, answer_of, call_hook, demo
from support.packages import install_library_package
from support.wheels import link

CALLER = "long helper(void); long answer(void) { return helper(); }"
HELPER = "long helper(void) { return 42; }"
REPAIR = "[tool.warpwheel.repair]\n"


def calling_helper(keys="", files=None, **options):
    return demo(keys, {"csrc/answer.c": CALLER, **(files or {})}, **options)


def requiring(*names):
    return f"dependencies = {list(names)}\n"


def failure(warpwheel, root, *flags):
    result = warpwheel("build", root, *flags, status=1)
    assert not list(root.glob("dist/*.whl"))
    return result.stderr


def test_a_source_left_out_fails_each_time_and_keeps_the_module_in_place(warpwheel, project):
    root = project(calling_helper(files={"csrc/helper.c": HELPER}))
    warpwheel("build", root, "--inplace")
    (root / "csrc/helper.c").unlink()
    for flags in ([], ["--inplace"], ["--inplace"]):
        text = failure(warpwheel, root, *flags)
        assert " helper [symbol-missing]" in text
        assert "source file was probably left out" in text
    assert answer_from(root) == 42


@pytest.mark.parametrize("hook", ["build_wheel", "build_editable"])
def test_a_front_end_gets_no_wheel(warpwheel, project, tmp_path, hook):
    call = f"{hook}('{tmp_path}/out')"
    result = call_hook(warpwheel, sys.executable, project(calling_helper()), call, status=1)
    assert " helper [symbol-missing]" in result.stderr
    assert not list(tmp_path.glob("out/*.whl"))


def test_a_cmake_step(warpwheel, project):
    files = {
        "pyproject.toml": HEADER + "[[tool.warpwheel.cmake]]\n",
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(demo C CXX)
            set(CMAKE_CXX_VISIBILITY_PRESET hidden)
            add_library(answer SHARED answer.c helper.cpp)
            install(TARGETS answer DESTINATION demo)
        """,
        "answer.c": CALLER,
        "helper.cpp": HELPER,
        "demo/__init__.py": "",
    }
    root = project(files)
    for flags in ([], ["--inplace"]):
        text = failure(warpwheel, root, *flags)
        assert "`demo/libanswer.so`: 1 undefined symbol; `helper` is used with C linkage" in text


SETUP_PY = """
    from setuptools import Extension, setup
    setup(name="demo", version="1.0", packages=["demo"],
          ext_modules=[Extension("demo._core", ["csrc/module.c", "csrc/answer.c"])])
"""


def test_another_backend(warpwheel, project):
    root = project(calling_helper(files={"pyproject.toml": None, "setup.py": SETUP_PY}))
    assert " helper [symbol-missing]" in failure(warpwheel, root)
    (root / "pyproject.toml").write_text(REPAIR + 'allow-undefined = ["help*"]')
    warpwheel("build", root)


def cxx_answer(declarations, call):
    return f'{declarations}\nextern "C" long answer() {{ return {call}; }}'


STRING = "namespace std { inline namespace __cxx11 { template <class> struct list; } }"
OLD_STRING = "namespace std { template <class> struct list; }"
CAUSES = {
    "library": (
        {"answer.c": "long omp_get_num_procs(); long answer() { return omp_get_num_procs(); }"},
        ["libgomp.so.1", "defines `omp_get_num_procs`, but is not linked"],
    ),
    "driver": (
        {"answer.c": "long cuInit(int); long answer() { return cuInit(0); }"},
        ["cuInit", "-lcuda"],
    ),
    "device link": (
        {
            "answer.c": "long __cudaRegisterLinkedBinary_1_k_cu(void);"
            "long answer() { return __cudaRegisterLinkedBinary_1_k_cu(); }"
        },
        ["relocatable device code was never linked", "rdc = true"],
    ),
    "C uses C++": (
        {"answer.c": CALLER, "helper.cpp": HELPER},
        ["`helper` is used with C linkage, but defined with C++ linkage", 'extern "C"'],
    ),
    "C++ uses C": (
        {"answer.cpp": cxx_answer("long helper();", "helper()"), "helper.c": HELPER},
        ["used with C++ linkage, but defined with C linkage", " helper() [symbol-missing]"],
    ),
    "string ABI": (
        {
            "answer.cpp": cxx_answer(OLD_STRING + "long size(std::list<int> *);", "size(0)"),
            "size.cpp": STRING + "long size(std::list<int> *) { return 1; }",
        },
        ["size(std::list<int>*)", "old string ABI", "-D_GLIBCXX_USE_CXX11_ABI=1"],
    ),
    "signature": (
        {
            "answer.cpp": cxx_answer("namespace ops { long twice(int); }", "ops::twice(1)"),
            "twice.cpp": "namespace ops { long twice(long x) { return x; } }",
        },
        ["ops::twice(int)", "defined only as `ops::twice(long)`"],
    ),
    "template": (
        {
            "answer.cpp": cxx_answer("template <class T> long f(T);", "f(1.0)"),
            "f.cpp": "template <class T> long f(T) { return 1; } template long f(int);",
        },
        ["long f<double>(double)", "template was never instantiated"],
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_the_cause_is_named(warpwheel, project, cause):
    sources, expected = CAUSES[cause]
    files = {"csrc/answer.c": None, **{f"csrc/{name}": text for name, text in sources.items()}}
    flags = 'c-flags = ["-fvisibility=hidden"]\ncxx-flags = ["-fvisibility=hidden"]'
    text = failure(warpwheel, project(demo(flags, files)))
    for words in expected:
        assert words in text


def test_weak_and_allowed_symbols(warpwheel, project):
    source = """
        __attribute__((weak)) long maybe();
        namespace host { long hook(int); }
        extern "C" long answer() { return maybe ? maybe() : host::hook(1); }
    """
    files = {"csrc/answer.c": None, "csrc/answer.cpp": source}
    root = project(demo("", files, before=REPAIR + 'allow-undefined = ["other"]'))
    assert "1 undefined symbol;" in failure(warpwheel, root, "--inplace")
    root = project(demo("", files, before=REPAIR + 'allow-undefined = ["host::hook"]'))
    warpwheel("build", root, "--inplace")
    warpwheel("build", root)


OPENS = "import ctypes\nctypes.CDLL(__path__[0] + '/lib/libhelper.so', ctypes.RTLD_GLOBAL)\n"


def test_a_library_that_a_required_package_opens_globally(warpwheel, project, venv):
    environment = venv()
    site = environment.site_packages
    install_library_package(site, "base", "libhelper.so", HELPER)
    init = {"demo/__init__.py": "import base\nfrom demo._core import answer\n"}
    root = project(calling_helper(files=init, before=requiring("base")))
    text = failure(warpwheel, root, "--python", environment.python)
    assert "`libhelper.so` of the package `base` defines `helper`" in text

    (site / "base/__init__.py").write_text(OPENS)
    warpwheel("build", root, "--python", environment.python, "--inplace")
    warpwheel("build", root, "--python", environment.python)
    environment.install(only_wheel(root / "dist"))
    assert environment.run("import demo; print(demo.answer())") == "42"


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_many_and_long_names_are_found(warpwheel, project, tmp_path, hash_style):
    names = [f"f{number}_" + "x" * number for number in range(300)]
    code = "".join(f"long {name}(void) {{ return 1; }}" for name in names)
    library = link(tmp_path / "libmany.so", code, f"-Wl,--hash-style={hash_style}")
    called = [*names, names[-1] + "y"]
    source = "".join(f"long {name}(void);" for name in called)
    source += f"long answer(void) {{ return {'() + '.join(called)}(); }}"
    keys = f'libraries = ["many"]\nlibrary-dirs = ["{library.parent}"]'
    text = failure(warpwheel, project(demo(keys, {"csrc/answer.c": source})), "--inplace")
    assert " 1 undefined symbol;" in text
    assert called[-1] in text


def test_an_installed_library_that_is_older_than_the_linked_one(warpwheel, project, venv, tmp_path):
    environment = venv()
    install_library_package(environment.site_packages, "base", "libhelper.so", "")
    newer = link(tmp_path / "newer/libhelper.so", HELPER)
    keys = f'libraries = ["helper"]\nlibrary-dirs = ["{newer.parent}"]'
    root = project(calling_helper(keys, before=requiring("base")))
    text = failure(warpwheel, root, "--python", environment.python)
    assert "base/lib/libhelper.so`, which lacks `helper`" in text


def test_what_torch_opens_globally_and_what_it_does_not(warpwheel, project):
    def calling(name):
        source = f"long {name}(); long answer(void) {{ return {name}(); }}"
        return project(demo("", {"csrc/answer.c": source}, before=requiring("torch")))

    warpwheel("build", calling("cudaDeviceReset"), "--python", sys.executable, "--inplace")
    text = failure(warpwheel, calling("aoti_torch_dtype_int8"), "--python", sys.executable)
    assert "`libtorch_cpu.so` of the package `torch`" in text


def library_table(name, source):
    return f'[[tool.warpwheel.extension]]\nname = "demo.{name}"\nsources = ["{source}"]\n'


def test_a_library_that_the_package_opens_globally(warpwheel, project):
    root = project(calling_helper(library_table("libhelper", "h.c"), {"h.c": HELPER}))
    assert "defines `helper`, but is not linked" in failure(warpwheel, root, "--inplace")
    init = """
        import ctypes, glob
        ctypes.CDLL(glob.glob(__path__[0] + "/libhelper*")[0], ctypes.RTLD_GLOBAL)
        from demo._core import answer
    """
    write_files(root, {"demo/__init__.py": init})
    warpwheel("build", root, "--inplace")
    warpwheel("build", root)
    assert answer_from(root) == answer_of(only_wheel(root / "dist")) == 42


def test_a_plugin_takes_symbols_from_its_host(warpwheel, project):
    host = f"""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        #include <string.h>
        {HELPER}
        long answer(void) {{
            Dl_info self;
            char path[4096];
            dladdr((void *)answer, &self);
            dlopen(self.dli_fname, RTLD_NOW | RTLD_GLOBAL);
            strcpy(path, self.dli_fname);
            memcpy(strstr(path, "/_core"), "/_plug", 6);
            return ((long (*)(void))dlsym(dlopen(path, RTLD_NOW), "plugged"))();
        }}
    """
    plugin = "long helper(void); long plugged(void) { return helper(); }"
    keys = 'libraries = ["dl"]\n' + library_table("_plug", "plug.c")
    root = project(demo(keys, {"csrc/answer.c": host, "plug.c": plugin}))
    warpwheel("build", root)
    assert answer_of(only_wheel(root / "dist")) == 42
    (root / "plug.c").write_text(plugin.replace("helper", "misspelt"))
    assert " misspelt [symbol-missing]" in warpwheel("build", root, status=1).stderr


def test_the_driver_need_not_be_there(warpwheel, project, tmp_path):
    stubs = write_files(tmp_path / "stubs", {"cuda.c": "long cuInit(int x) { return 0; }"})
    link = ("-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", stubs / "libcuda.so")
    run("cc", stubs / "cuda.c", *link)
    source = "long cuInit(int); long answer(void) { return cuInit(0); }"
    keys = f'libraries = ["cuda"]\nlibrary-dirs = ["{stubs}"]'
    root = project(demo(keys, {"csrc/answer.c": source}))
    warpwheel("build", root, "--inplace")
    warpwheel("build", root)
