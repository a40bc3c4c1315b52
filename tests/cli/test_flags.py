"""`warpwheel flags`: each format is judged by the build system that it is for."""

import json

import pytest
from support import gpu_images, run
from support.libtorch import fake_libtorch

MAIN = """
    #include <torch/api.h>
    #include <cstdio>
    int main() { std::printf("%d, ABI %d\\n", tensor_answer(), _GLIBCXX_USE_CXX11_ABI); }
"""
KERNEL = """
    #include <cstdio>
    __global__ void kernel(int *out) { *out = 1; }
    int main() { int version; cudaRuntimeGetVersion(&version); std::puts("ran"); }
"""
CMAKE = """
    cmake_minimum_required(VERSION 3.18)
    include(uses.cmake)
    project(app %s)
    add_executable(app %s)
    target_link_libraries(app PRIVATE warpwheel::uses)
"""


@pytest.fixture(scope="module")
def libtorch(tmp_path_factory):
    return fake_libtorch(tmp_path_factory.mktemp("flags") / "my libtorch, é", cxx11=False)


def build_with_cmake(folder, flags):
    (folder / "uses.cmake").write_text(flags)
    run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja")
    run("cmake", "--build", folder / "build")
    return folder / "build/app"


def test_shell(warpwheel, project, libtorch):
    folder = project({"main.cpp": MAIN})
    flags = warpwheel("flags", "torch", env={"LIBTORCH": libtorch}).stdout
    command = 'eval "$WARPWHEEL_CXX $WARPWHEEL_CXXFLAGS main.cpp $WARPWHEEL_LDFLAGS -o app"'
    run("sh", "-ec", flags + command, cwd=folder)
    assert run(folder / "app").stdout.endswith("42, ABI 0\n")


def test_cmake(warpwheel, project, libtorch):
    folder = project({"main.cpp": MAIN, "CMakeLists.txt": CMAKE % ("CXX", "main.cpp")})
    flags = warpwheel("flags", "torch", "--format", "cmake", env={"LIBTORCH": libtorch}).stdout
    assert run(build_with_cmake(folder, flags)).stdout.endswith("42, ABI 0\n")


@pytest.mark.slow
def test_cmake_with_cuda(warpwheel, project):
    folder = project({"main.cu": KERNEL, "CMakeLists.txt": CMAKE % ("CXX CUDA", "main.cu")})
    flags = warpwheel("flags", "cuda", "--arch", "8.6", "--format", "cmake").stdout
    app = build_with_cmake(folder, flags)
    assert gpu_images(app) == {"sm_86"}
    assert run(app).stdout == "ran\n"


def test_json_builds_a_cuda_program(warpwheel, project):
    folder = project({"main.cu": KERNEL})
    flags = json.loads(warpwheel("flags", "cuda", "--arch", "8.0", "--json").stdout)
    cuda, cxx = flags["compile"]["cuda"], flags["compile"]["cxx"]
    run(cuda["compiler"], *cuda["flags"], "-c", "main.cu", cwd=folder)
    run(cxx["compiler"], "main.o", *flags["link"], "-o", "app", cwd=folder)
    assert gpu_images(folder / "app") == {"sm_80"}
    assert run(folder / "app").stdout == "ran\n"


def test_python_is_left_out_unless_it_is_asked_for(warpwheel):
    plain = json.loads(warpwheel("flags", "torch", "--json").stdout)
    assert plain["include_dirs"][0].endswith("site-packages/torch/include")
    assert "torch_python" not in " ".join(plain["link"])
    assert "-ltorch_python" in warpwheel("flags", "torch:python").stdout


def test_cargo(warpwheel, libtorch):
    lines = warpwheel("flags", "torch", "--format", "cargo", env={"LIBTORCH": libtorch}).stdout
    assert f"cargo:rustc-link-search=native={libtorch}/lib\n" in lines
    assert "cargo:rustc-link-lib=torch_cuda\n" in lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("torch --format make", "unknown format"), ("troch", "`torch`"), ("step:a/b", "project")],
)
def test_wrong_usage(warpwheel, arguments, message):
    assert message in warpwheel("flags", *arguments.split(), status=2).stderr
