"""`[[tool.warpwheel.cmake]]` steps."""

import shutil
import sys
from pathlib import Path

import pytest
from support import gpu_images, wheel_names, write_files
from support.extensions import (
    KERNEL_CU,
    MODULE_C,
    answer_from,
    answer_of,
    built_sources,
    demo,
    module_of,
    pyproject,
    search_path,
)

STEP = """
[[tool.warpwheel.cmake]]
name = "core"
source = "core"
install-to = "demo"
"""
LIBRARY = """
cmake_minimum_required(VERSION 3.18)
project(core C)
set(VALUE 1 CACHE STRING "")
add_library(answer answer.c)
target_compile_definitions(answer PRIVATE VALUE=${VALUE})
"""
# The module has no install rule, and is written to a folder that a variable names.
COLLECTED = """
cmake_minimum_required(VERSION 3.18)
project(demo C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(_core MODULE WITH_SOABI module.c)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${OUTPUT}")
if(WITH_CUDA)
  enable_language(CUDA)
  target_sources(_core PRIVATE kernel.cu)
else()
  target_sources(_core PRIVATE cpu.c)
endif()
"""


@pytest.fixture
def build(warpwheel):
    def run_build(folder, *flags, arch="8.0", **options):
        result = warpwheel("build", folder, "--arch", arch, *flags, **options)
        result.wheel = Path(result.stdout.strip())
        return result

    return run_build


def with_step(step_keys="", rules="", use="step:core/answer"):
    files = {
        "csrc/answer.c": None,
        "core/CMakeLists.txt": LIBRARY + rules,
        "core/answer.c": "long answer(void) { return VALUE; }\n",
    }
    return demo(f'uses = ["{use}"]', files, before=STEP + step_keys)


def collected(table="", with_cuda="{cuda.enabled}"):
    step = f"""
        [[tool.warpwheel.cmake]]
        install = false
        define.OUTPUT = "{{stage}}/demo"
        define.WITH_CUDA = "{with_cuda}"
    """
    return {
        "pyproject.toml": pyproject(table, step),
        "CMakeLists.txt": COLLECTED,
        "demo/__init__.py": "from demo._core import answer\n",
        "module.c": MODULE_C,
        "kernel.cu": KERNEL_CU,
        "cpu.c": "long answer(void) { return 0; }\n",
    }


def test_an_extension_links_a_steps_shared_library(build, project):
    shared = "define.BUILD_SHARED_LIBS = true\n"
    files = with_step(shared + "define.VALUE = 5", "install(TARGETS answer)\n")
    folder = project(files, name="it's a café")
    wheel = build(folder).wheel
    assert "demo/lib/libanswer.so" in wheel_names(wheel)
    assert search_path(module_of(wheel)) == ["$ORIGIN/lib"]
    assert answer_of(wheel) == 5

    again = build(folder)
    assert built_sources(again) == []
    assert "CMake" not in again.stderr
    assert "Linked" not in again.stderr

    # CMake's own cache would remember the define.
    write_files(folder, {"pyproject.toml": with_step(shared)["pyproject.toml"]})
    assert answer_of(build(folder).wheel) == 1

    build(folder, "--inplace")
    assert (folder / "demo/lib/libanswer.so").is_file()
    assert answer_from(folder) == 1


def test_turning_narrowing_off_reaches_a_step_that_is_built(build, project):
    folder = project(with_step())
    build(folder)
    assert "0 up to date" in build(folder, "--no-narrow").stderr
    assert "Objects" not in build(folder, "--no-narrow").stderr


def test_a_static_library_and_files_that_are_no_longer_installed(build, project):
    folder = project(with_step(rules="install(FILES answer.c DESTINATION . RENAME old.txt)\n"))
    wheel = build(folder).wheel
    assert "demo/old.txt" in wheel_names(wheel)
    assert answer_of(wheel) == 1

    edits = {"core/CMakeLists.txt": LIBRARY, "core/answer.c": "long answer(void) { return 2; }\n"}
    write_files(folder, edits)
    wheel = build(folder).wheel
    assert "demo/old.txt" not in wheel_names(wheel)
    assert answer_of(wheel) == 2


def test_a_steps_library_has_the_same_bytes_from_another_folder(build, project):
    files = with_step("define.BUILD_SHARED_LIBS = true", "install(TARGETS answer)\n")
    files["core/answer.c"] += "const char *where = __FILE__;\n"
    first = build(project(files)).wheel
    second = build(project(files, name="elsewhere"), "--no-cache").wheel
    assert first.read_bytes() == second.read_bytes()


def test_an_install_rule_cannot_write_outside_the_wheel(build, project, tmp_path):
    outside = write_files(tmp_path / "outside", {"answer.c": "mine"})
    rules = f"""
        install(FILES answer.c DESTINATION "{outside}")
        install(FILES answer.c DESTINATION "{outside}/new")
        install(FILES answer.c DESTINATION "${{CMAKE_INSTALL_PREFIX}}/absolute")
    """
    result = build(project(with_step(rules=rules)))
    assert "outside the wheel" in result.stderr
    assert "demo/absolute/answer.c" in wheel_names(result.wheel)
    assert [path.read_text() for path in outside.iterdir()] == ["mine"]


def test_in_place_never_overwrites_a_source_file(build, project):
    folder = project(with_step(rules="install(FILES answer.c DESTINATION . RENAME __init__.py)\n"))
    assert "`demo/__init__.py` was kept" in build(folder, "--inplace").stderr
    assert answer_from(folder) == 1


def test_in_place_loses_no_binary_of_the_users(build, project):
    rules = "install(TARGETS answer)\n"
    copy_rule = "install(FILES ../demo/tool DESTINATION .)\n"
    folder = project(with_step("define.BUILD_SHARED_LIBS = true", rules + copy_rule))
    own = Path(shutil.which("true")).read_bytes()
    (folder / "demo/lib").mkdir()
    for name in ("demo/tool", "demo/lib/libanswer.so"):
        (folder / name).write_bytes(own)

    assert "is saved as" in build(folder, "--inplace").stderr
    assert answer_from(folder) == 1
    (saved,) = folder.glob("build/warpwheel/*/replaced/demo/lib/libanswer.so")
    assert saved.read_bytes() == own

    write_files(folder, {"core/CMakeLists.txt": LIBRARY + rules})
    build(folder, "--inplace")
    assert (folder / "demo/tool").read_bytes() == own


def test_a_collected_module_for_cuda_and_for_the_cpu(build, project):
    folder = project(collected('[tool.warpwheel]\nbackends = ["cuda", "none"]\nenv-prefix = "D"'))
    result = build(folder, arch="9.0a")
    assert f"-cp3{sys.version_info.minor}-" in result.wheel.name
    assert gpu_images(module_of(result.wheel)) == {"sm_90a"}
    assert answer_of(result.wheel) == 42
    assert "nothing in it has GPU code" not in result.stderr
    assert answer_of(build(folder, env={"D_CUDA": "0"}).wheel) == 0


def test_a_gpu_build_with_no_gpu_in_it_is_reported(build, project):
    folder = project(collected('[tool.warpwheel]\nbackends = ["cuda"]', with_cuda="OFF"))
    assert "nothing in it has GPU code" in build(folder).stderr


def test_cmakes_warnings_and_errors_are_shown(build, project):
    files = with_step("define.MISSPELT = 1", 'message(WARNING "mind the gap")\n', "step:core/other")
    stderr = build(project(files), status=2).stderr
    assert "mind the gap" in stderr
    assert "MISSPELT" in stderr
    assert "Python_EXECUTABLE" not in stderr
    assert "made no library `other`" in stderr
    assert "`libanswer.a`" in stderr

    stderr = build(project(with_step(rules="no_such_command()\n"), "broken"), status=1).stderr
    assert "no_such_command" in stderr
    assert "cannot configure the CMake step `core`" in stderr


def test_a_missing_cmake_gets_advice(build, project, venv, tmp_path):
    python = venv().python
    result = build(project(with_step()), "--python", python, env={"PATH": tmp_path}, status=1)
    assert "pip install cmake" in result.stderr


@pytest.mark.slow
def test_fetch_content_takes_the_installed_pybind11(build, project):
    lists = """
        cmake_minimum_required(VERSION 3.24)
        project(demo CXX)
        include(FetchContent)
        FetchContent_Declare(pybind11 URL ${CMAKE_SOURCE_DIR}/absent.tar.gz)
        FetchContent_MakeAvailable(pybind11)
        pybind11_add_module(_core NO_EXTRAS module.cpp)
        install(TARGETS _core DESTINATION demo)
    """
    source = """
        #include <pybind11/pybind11.h>
        PYBIND11_MODULE(_core, m) { m.def("answer", [] { return 12; }); }
    """
    files = {
        "pyproject.toml": pyproject('[[tool.warpwheel.cmake]]\nuses = ["pybind11"]'),
        "CMakeLists.txt": lists,
        "module.cpp": source,
        "demo/__init__.py": "from demo._core import answer\n",
    }
    assert answer_of(build(project(files), "-C", "build-type=Debug").wheel) == 12
