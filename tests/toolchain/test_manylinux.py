"""`--manylinux`, judged by auditwheel. The slow tests fetch the real toolchain."""

import json
import os
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, gpu_images, only_wheel, run, warpwheel_program
from support.extensions import HEADER, answer_of, cuda_demo, demo, module_of, needed, pyproject

MACHINE = platform.machine()
TAG = f"manylinux_2_28_{MACHINE}"
POLICY = '[tool.warpwheel]\nmanylinux = "2_28"\n'
needs_newer_system = pytest.mark.skipif(
    tuple(map(int, (platform.libc_ver()[1] or "0").split("."))) < (2, 34),
    reason="needs glibc 2.34 or later",
)

# Most lines need something of libstdc++ that is newer than the policy, beside something older.
MODERN = r"""
    #include <charconv>
    #include <condition_variable>
    #include <filesystem>
    #include <fstream>
    #include <future>
    #include <iostream>
    #include <memory_resource>
    #include <random>
    #include <sstream>
    #include <thread>
    #include <vector>

    static long from_a_thread() {
        std::promise<long> promise;
        std::thread thread([&] {
            try {
                std::filesystem::file_size("/no/such/file");
            } catch (...) {
                promise.set_exception(std::current_exception());
            }
        });
        thread.join();
        try {
            return promise.get_future().get();
        } catch (const std::system_error &error) {
            return error.code() == std::errc::no_such_file_or_directory;
        }
    }

    static long after_waiting() {
        std::mutex mutex;
        std::condition_variable changed;
        long value = 0;
        std::unique_lock<std::mutex> lock(mutex);
        std::thread thread([&] {
            std::lock_guard<std::mutex> held(mutex);
            value = 1;
            changed.notify_one();
        });
        changed.wait(lock, [&] { return value; });
        thread.join();
        return value;
    }

    extern "C" long answer(void) {
        std::stringstream text;
        char digits[16] = {0};
        std::to_chars(digits, digits + 15, 30.5);
        text << digits << ' ' << 4;
        double first, second;
        text >> first >> second;
        std::cerr << "read " << first << std::endl;
        std::pmr::vector<long> numbers(std::random_device().entropy() >= 0 ? 5 : 0);
        std::ifstream file(std::filesystem::path("/dev") / "zero");
        long zero = file.ignore(3).get();
        return long(first + second) + numbers.size() + zero + from_a_thread() + after_waiting() +
               std::filesystem::is_directory("/");
    }
"""
SOURCES = {
    "csrc/answer.cpp": MODERN,
    "csrc/kernel.cu": """
        #include <vector>
        __global__ void fill(long *out) { *out = 42; }
        void launch(int n) { std::vector<long> out(n); fill<<<1, 1>>>(out.data()); }
    """,
}
FLAGS = 'cxx-flags = ["-std=c++17"]\n'


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """`MANYLINUX_TEST_HOME` keeps the toolchain between runs."""
    return os.environ.get("MANYLINUX_TEST_HOME") or tmp_path_factory.mktemp("home")


@pytest.fixture
def toolchain(warpwheel, shared_home, registries, monkeypatch):
    if not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        pytest.skip("needs micromamba")
    monkeypatch.setenv("WARPWHEEL_HOME", str(shared_home))
    warpwheel("toolkit", "install", "manylinux@2.28", env={"WARPWHEEL_OFFLINE": None})
    monkeypatch.setenv("WARPWHEEL_OFFLINE", "1")


def audited_glibc(wheel):
    said = " ".join(run("auditwheel", "show", wheel).stdout.split())
    return int(re.search(r'platform tag: "manylinux_2_(\d+)_', said)[1])


def assert_portable(folder):
    wheel = only_wheel(folder)
    assert wheel.name.endswith(f"-{TAG}.whl")
    assert audited_glibc(wheel) <= 28
    assert answer_of(wheel) == 42
    # auditwheel cannot see a name of libstdc++ that was left without a version.
    imports = run("nm", "-D", "--undefined-only", module_of(wheel)).stdout
    assert not re.findall(r" U _Z\w+$", imports, re.M)
    return wheel


@pytest.mark.slow
@needs_newer_system
def test_a_cuda_extension_meets_the_policy_that_it_would_not_here(warpwheel, project, toolchain):
    folder = project(cuda_demo(FLAGS, SOURCES))
    warpwheel("build", folder, "--arch=8.0", "-o", folder / "plain")
    assert audited_glibc(only_wheel(folder / "plain")) > 28
    assert "GLIBCXX_3.4.29" in run("nm", "-D", module_of(only_wheel(folder / "plain"))).stdout

    built = warpwheel("build", folder, "--arch=8.0", "--manylinux=2_28", env={"CXX": "clang++"})
    assert "ignores `CXX`" in built.stderr
    wheel = assert_portable(folder / "dist")
    module = module_of(wheel)
    assert gpu_images(module) == {"sm_80"} and "libstdc++.so.6" in needed(module)
    assert os.environ["WARPWHEEL_HOME"].encode() not in module.read_bytes()


CMAKE_LISTS = """
    cmake_minimum_required(VERSION 3.18)
    project(demo LANGUAGES C CXX CUDA)
    set(CMAKE_CXX_STANDARD 17)
    find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
    Python_add_library(_core MODULE WITH_SOABI csrc/module.c csrc/answer.cpp csrc/kernel.cu)
    install(TARGETS _core DESTINATION demo)
"""
SETUP_PY = """
    from setuptools import Extension, setup
    setup(name="demo", version="1.0", packages=["demo"],
          ext_modules=[Extension("demo._core", ["csrc/module.c", "csrc/answer.cpp"])])
"""
OTHER_BUILDERS = {
    "cmake": {
        "pyproject.toml": pyproject(POLICY, '[[tool.warpwheel.cmake]]\nuses = ["cuda"]'),
        "CMakeLists.txt": CMAKE_LISTS,
    },
    "scikit-build-core": {
        "pyproject.toml": HEADER.replace('["warpwheel"]', '["scikit-build-core"]').replace(
            "warpwheel", "scikit_build_core.build"
        )
        + POLICY,
        "CMakeLists.txt": CMAKE_LISTS,
    },
    "setuptools": {"pyproject.toml": POLICY, "setup.py": SETUP_PY, "csrc/kernel.cu": None},
}


@pytest.mark.slow
@pytest.mark.parametrize("builder", OTHER_BUILDERS)
def test_other_builders_meet_it_too(warpwheel, project, toolchain, builder):
    folder = project(cuda_demo(files=SOURCES | OTHER_BUILDERS[builder]))
    warpwheel("build", folder, env={"TORCH_CUDA_ARCH_LIST": "8.0"})
    assert_portable(folder / "dist")


@pytest.mark.slow
def test_a_front_end_asks_by_a_setting_and_gets_the_toolchains_openmp(
    warpwheel, project, toolchain, tmp_path
):
    source = "#include <omp.h>\nlong answer(void) { return 42 + omp_get_thread_num(); }\n"
    folder = project(demo('uses = ["openmp"]\n', {"csrc/answer.c": source}))
    hook(folder, {"manylinux": "2.28"})
    assert any("libgomp-" in name for name in needed(module_of(assert_portable(folder / "dist"))))


@pytest.mark.slow
@pytest.mark.skipif(not Path("/usr/bin/python3-config").exists(), reason="needs python3-dev")
def test_the_systems_python_has_its_headers(warpwheel, project, toolchain):
    folder = project(demo(before=POLICY))
    warpwheel("build", folder, "--python", "/usr/bin/python3")
    assert only_wheel(folder / "dist").name.endswith(f"-{TAG}.whl")


@pytest.mark.slow
@needs_newer_system
@pytest.mark.parametrize("library", ["libnew.a", "libnew.so"])
def test_code_that_was_built_for_this_system_fails_the_build(
    warpwheel, project, toolchain, library
):
    files = {
        "new.c": "int gettid(void);\nlong answer(void) { return gettid(); }",
        "csrc/answer.c": None,
    }
    folder = project(demo('libraries = ["new"]\nlibrary-dirs = ["."]\n', files, before=POLICY))
    run("cc", "-fPIC", "-c", "new.c", cwd=folder)
    archiver = ["ar", "rc"] if library.endswith(".a") else ["cc", "-shared", "-o"]
    run(*archiver, library, "new.o", cwd=folder)
    said = warpwheel("build", folder, status=1).stderr
    assert f"cannot be `{TAG}`" in said and "GLIBC_2.30 (for `gettid`)" in said
    assert not list(folder.glob("dist/*.whl"))


def hook(folder, settings):
    code = f"import warpwheel; warpwheel.build_wheel('dist', {json.dumps(settings)})"
    path = f"{warpwheel_program().parent}{os.pathsep}{os.environ['PATH']}"
    env = {"PYTHONPATH": ROOT / "python", "PATH": path}
    run(sys.executable, "-B", "-c", code, cwd=folder, env=env)


def test_a_missing_toolchain_is_named_and_never_replaced_by_the_systems(warpwheel, project):
    native = project(demo(before=POLICY))
    foreign = project(demo(files={"pyproject.toml": None, "setup.py": SETUP_PY}), "foreign")
    for arguments in ([native], [foreign, "--manylinux=manylinux_2_28"]):
        said = warpwheel("build", *arguments, status=1).stderr
        assert "warpwheel toolkit install manylinux@2.28+gcc12" in said


def test_cells_get_the_flag_and_a_workspaces_key(warpwheel, project):
    workspace = '[tool.warpwheel.workspace]\nmembers = ["demo"]\n'
    files = {f"demo/{name}": text for name, text in demo().items()}
    folder = project(files | {"pyproject.toml": POLICY + workspace})
    assert "manylinux@2.28" in warpwheel("build", folder, status=1).stderr
    assert "manylinux@2.34" in warpwheel("build", folder, "--manylinux=2_34", status=1).stderr


def test_the_compiler_is_one_that_nvcc_takes(warpwheel, project, machine):
    root = machine.cuda("12.0.76", max_gcc=11)
    folder = project(cuda_demo(before=POLICY))
    said = warpwheel("build", folder, "--cuda", root, "--arch=8.0", status=1).stderr
    assert "manylinux@2.28+gcc11" in said


def test_builds_that_need_no_toolchain(warpwheel, project):
    folder = project(demo(before=POLICY))
    hook(folder, {})
    assert only_wheel(folder / "dist").name.endswith(f"-linux_{MACHINE}.whl")
    warpwheel("build", folder, "--manylinux=none")
    warpwheel("build", folder, "--inplace", "--manylinux=2_28")
    warpwheel("build", folder, "--sdist")
    pure = project({"pyproject.toml": pyproject(POLICY), "demo/__init__.py": ""}, "pure")
    assert warpwheel("build", pure).stdout.strip().endswith("-py3-none-any.whl")


def test_other_policies_and_compilers_are_refused(warpwheel, project):
    assert "`2_28`" in warpwheel("build", project(demo()), "--manylinux=2_17", status=2).stderr
    for name in ("manylinux@2.17", "manylinux@2.28+gcc14", "manylinux"):
        warpwheel("toolkit", "install", name, status=2)
