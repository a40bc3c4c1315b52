"""The PEP 517 and PEP 660 hooks, through real front ends and with their build isolation."""

import os
import sys

import pytest
from support import only_wheel, run, write_files
from support.extensions import answer_of, call_hook, cuda_demo, demo, stand_in_torch, torch_demo

ANSWER = "import demo; print(demo.answer())"


@pytest.fixture(autouse=True)
def local_index(own_wheels, monkeypatch, tmp_path):
    for name in ("PIP_FIND_LINKS", "UV_FIND_LINKS"):
        monkeypatch.setenv(name, str(own_wheels))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv-cache"))


def pip_install(environment, *arguments):
    environment.pip("install", "--no-deps", *arguments)


def uv_install(environment, *arguments):
    run("uv", "pip", "install", "--no-index", "--no-deps", "-p", environment.python, *arguments)


@pytest.mark.parametrize("install", [pip_install, uv_install])
def test_an_isolated_build_uses_the_targets_torch(project, venv, install):
    environment = venv()
    stand_in_torch(environment.site_packages, "2.8.0")
    install(environment, project(torch_demo(before='dependencies = ["torch>=2.6"]')))
    assert environment.run(ANSWER) == "808"
    metadata = (environment.site_packages / "demo-1.0.dist-info/METADATA").read_text()
    mentions = [line for line in metadata.splitlines() if "torch" in line]
    assert mentions == ["Requires-Dist: torch>=2.6"]


def test_without_torch_the_front_end_is_asked_for_one(warpwheel, project, venv):
    environment = venv()
    folder = project(torch_demo(before='dependencies = ["torch>=2.6"]'))
    hook = "get_requires_for_build_wheel()"
    assert "'torch>=2.6'" in call_hook(warpwheel, environment.python, folder, hook).stdout
    stand_in_torch(environment.site_packages, "2.8.0")
    assert "torch" not in call_hook(warpwheel, environment.python, folder, hook).stdout


def test_metadata_needs_neither_nvcc_nor_torch(warpwheel, project, venv, tmp_path):
    folder = project(cuda_demo('uses = ["torch", "cuda>=99"]'))
    hook = f"prepare_metadata_for_build_wheel({str(tmp_path)!r})"
    assert call_hook(warpwheel, venv().python, folder, hook).stdout == "demo-1.0.dist-info\n"
    assert "Name: demo" in (tmp_path / "demo-1.0.dist-info/METADATA").read_text()


def test_a_failure_shows_the_programs_error_and_no_traceback(warpwheel, project):
    hook = "build_wheel('dist', {'jobs': ['1', 'many']})"
    stderr = call_hook(warpwheel, sys.executable, project(demo()), hook, status=2).stderr
    assert "`jobs` is `many`" in stderr
    assert "Traceback" not in stderr


@pytest.mark.parametrize("front_end", [["uv", "build", "--no-index"], ["pyproject-build"]])
def test_an_sdist_and_then_a_wheel_from_it(project, front_end):
    folder = project(demo())
    run(*front_end, "-Cdefaults.defines=ANSWER=7", cwd=folder)
    assert (folder / "dist/demo-1.0.tar.gz").is_file()
    assert answer_of(only_wheel(folder / "dist")) == 7


def test_a_library_from_outside_is_bundled_so_that_the_module_imports(project, tmp_path):
    outside = write_files(tmp_path / "outside", {"x.c": "long answer(void) { return 5; }\n"})
    run("cc", "-shared", "-fPIC", "x.c", "-o", "libx.so", "-Wl,-soname,libx.so", cwd=outside)
    keys = f'libraries = ["x"]\nlibrary-dirs = ["{outside}"]'
    folder = project(demo(keys, {"csrc/answer.c": None}))
    run("uv", "build", "--no-index", "--wheel", cwd=folder)
    (outside / "libx.so").unlink()
    assert answer_of(only_wheel(folder / "dist")) == 5


@pytest.mark.parametrize("install", [pip_install, uv_install])
def test_an_editable_install(warpwheel, project, venv, install):
    environment = venv()
    stand_in_torch(environment.site_packages, "2.8.0")
    files = torch_demo()
    files["python/demo/__init__.py"] = files.pop("demo/__init__.py")
    folder = project(files)
    install(environment, "-e", folder)
    assert environment.run(ANSWER) == "808"
    module = environment.run("import demo._core; print(demo._core.__file__)")
    assert os.path.dirname(module) == str(folder / "python/demo")

    write_files(folder, {"csrc/answer.cpp": 'extern "C" long answer(void) { return 1; }\n'})
    rebuilt = warpwheel("build", "--inplace", "--python", environment.python, folder)
    assert "module.c" not in rebuilt.stderr
    assert environment.run(ANSWER) == "1"
