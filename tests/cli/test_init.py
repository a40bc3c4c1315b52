"""`warpwheel init`: each template builds and passes its own test, and setup.py is translated."""

import json
import sys

import pytest
from support import gpu_images, only_wheel, run
from support.extensions import MODULE_C, answer_of

try:
    import tomllib
except ImportError:
    import tomli as tomllib

SLOW = pytest.mark.slow


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--cuda",
        "--cmake",
        pytest.param("--cmake --cuda", marks=SLOW),
        pytest.param("--torch", marks=SLOW),
        pytest.param("--torch --cuda", marks=SLOW),
    ],
)
def test_a_new_project_passes_its_own_test(warpwheel, tmp_path, venv, flags):
    folder = tmp_path / "My Ops"
    warpwheel("init", folder, *flags.split())
    assert "CMake Warning" not in warpwheel("build", folder, "--arch", "9.0").stderr
    environment = venv(torch=True)
    environment.install(only_wheel(folder / "dist"))
    assert " passed" in run(environment.python, "-m", "pytest", "-q", cwd=folder).stdout
    if flags not in ("", "--cmake"):
        (module,) = environment.site_packages.glob("my_ops/*.so")
        assert "sm_90" in gpu_images(module)


def test_nothing_is_overwritten(warpwheel, project):
    folder = project({"README.md": "mine", "tests/test_scale.py": "mine"})
    before = snapshot(folder)
    assert "tests/test_scale.py" in warpwheel("init", folder, status=2).stderr
    assert snapshot(folder) == before

    (folder / "tests/test_scale.py").unlink()
    written = json.loads(warpwheel("init", "--torch", "--json", "--name", "k", cwd=folder).stdout)
    assert "src/k/__init__.py" in written["files"]
    assert (folder / "README.md").read_text() == "mine"
    assert "already has a pyproject.toml" in warpwheel("init", folder, status=2).stderr


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("3d-ops", "a letter"),
        ("opé", "a letter"),
        ("class", "keyword"),
        ("torch", "another module"),
    ],
)
def test_a_name_that_cannot_be_imported_is_refused(warpwheel, tmp_path, name, cause):
    said = warpwheel("init", tmp_path / name, status=2).stderr
    assert "--name" in said
    assert cause in said
    assert not (tmp_path / name).exists()


@pytest.fixture
def translate(warpwheel):
    def translated(folder):
        before = snapshot(folder)
        text = warpwheel("init", folder, "--python", sys.executable).stdout
        assert snapshot(folder) == before
        return text, tomllib.loads(text), text.partition("# Not carried over:")[2]

    return translated


def test_a_translated_project_builds_and_runs(project, translate, warpwheel, venv):
    folder = project(
        {
            "setup.py": """
                from pathlib import Path
                from setuptools import Extension, find_packages, setup
                here = Path(__file__).resolve().parent
                macros = [("TEXT", '"a {b} \\\\\\\\ c"')]
                setup(
                    version="2.0",
                    package_dir={"": "lib"},
                    packages=find_packages("lib", exclude=["*.tests"]),
                    ext_modules=[
                        Extension("ops.core", ["core.c"], [here / "inc"], macros, libraries=["m"])
                    ],
                    entry_points={"console_scripts": ["ops = ops:main"]},
                    extras_require={":python_version < '3'": "six", "dev": ["ruff"]},
                )
            """,
            "setup.cfg": "[metadata]\nname = ops\nlong_description = file: README.md\n",
            "README.md": "# ops",
            "lib/ops/__init__.py": "from . import core\ndef main(): print(core.text)",
            "lib/ops/tests/__init__.py": "",
            "inc/name.h": '#define NAME "text"',
            "core.c": """
                #include <Python.h>
                #include "name.h"
                static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "core"};
                PyMODINIT_FUNC PyInit_core(void) {
                    PyObject *module = PyModule_Create(&definition);
                    PyModule_AddStringConstant(module, NAME, TEXT);
                    return module;
                }
            """,
        }
    )
    text, table, missing = translate(folder)
    assert missing == ""
    assert table["project"]["readme"] == "README.md"
    assert table["project"]["dependencies"] == ["six; python_version < '3'"]
    (folder / "pyproject.toml").write_text(text)
    warpwheel("build", folder)
    environment = venv()
    environment.install(only_wheel(folder / "dist"))
    assert run(environment.bin / "ops").stdout == "a {b} \\ c\n"
    assert not (environment.site_packages / "ops/tests").exists()


def test_optional_cuda_becomes_conditions(project, translate):
    script = """
        import os, subprocess, torch
        from setuptools import setup
        from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension

        class Build(BuildExtension):
            pass

        open("stamp.py", "w").close()
        print("chatter")
        extension = CppExtension("ops._C", ["a.cpp"], define_macros=[("CPU", 1)])
        if CUDA_HOME or os.getenv("FORCE_CUDA") or os.environ.get("OPS_DEBUG"):
            assert "release" in subprocess.check_output([CUDA_HOME + "/bin/nvcc", "-V"], text=True)
            assert torch.__version__ >= "2.0"
            flags = "-O3 -gencode=arch=compute_80,code=[sm_80,compute_80] -Xcompiler -Wall"
            flags += " -gencode arch=compute_90a,code=sm_90a -Xcompiler -Wextra --threads 4"
            extension = CUDAExtension(
                "ops._C", ["a.cpp", "k.cu"], libraries=["cuda", "cublas", "z"], dlink=True,
                include_dirs=[CUDA_HOME + "/include"], runtime_library_dirs=["/opt/x"],
                extra_compile_args={"cxx": ["-fopenmp"], "nvcc": flags.split()},
            )
        os.getenv("OPS_DEBUG")
        setup(name="ops", version="1", ext_modules=[extension], data_files=["x"],
              cmdclass={"build_ext": Build.with_options(use_ninja=False)})
    """
    _, table, missing = translate(project({"setup.py": script}))
    settings = table["tool"]["warpwheel"]
    assert settings["backends"] == ["cuda", "none"]
    assert settings["arch"] == ["8.0+PTX", "9.0a"]
    assert settings["options"]["force-cuda"]["backend"] == "cuda"
    assert settings["extension"] == [
        {
            "name": "ops._C",
            "sources": ["a.cpp"],
            "uses": ["torch"],
            "rdc": True,
            "when": {
                "cuda": {
                    "sources": ["k.cu"],
                    "uses": ["cuda", "openmp", "cuda:driver", "cuda:cublas"],
                    "nvcc-flags": ["-Xcompiler", "-Wall", "-Xcompiler", "-Wextra", "-UNDEBUG"],
                    "libraries": ["z"],
                },
                "!cuda": {"defines": ["CPU=1"]},
            },
        }
    ]
    for name in ("OPS_DEBUG", "data_files", "runtime_library_dirs", "build_ext", "stamp.py"):
        assert f"`{name}`" in missing


def test_a_script_that_drives_cmake_becomes_a_step(project, translate):
    script = """
        from setuptools import Extension, setup
        class CMakeExtension(Extension):
            def __init__(self, name):
                super().__init__(name, sources=[])
        setup(name="ops", version="1", ext_modules=[CMakeExtension("ops._core")])
    """
    _, table, missing = translate(project({"setup.py": script, "CMakeLists.txt": ""}))
    assert table["tool"]["warpwheel"]["cmake"] == [{"source": ".", "install-to": "ops"}]
    assert "CMake" in missing


@pytest.mark.parametrize(
    ("script", "message"),
    [("import not_installed", "No module named 'not_installed'"), ("", "without calling setup()")],
)
def test_a_failing_script_is_shown(project, warpwheel, script, message):
    result = warpwheel("init", project({"setup.py": script}), status=1)
    assert message in result.stderr
    assert result.stdout == ""


def test_cython_modules_are_translated(project, translate, warpwheel, venv):
    script = """
        from Cython.Build import cythonize
        from setuptools import setup
        setup(name="demo", version="1", packages=["demo"],
              ext_modules=cythonize("demo/*.pyx", compiler_directives={"cdivision": True}))
    """
    source = "def half(int x): return x // 2"
    folder = project({"setup.py": script, "demo/__init__.py": "", "demo/fast.pyx": source})
    text, _, notes = translate(folder)
    assert not notes
    (folder / "pyproject.toml").write_text(text)
    warpwheel("build", folder, "--python", sys.executable, "-C", "build-type=Debug")
    environment = venv()
    environment.install(only_wheel(folder / "dist"))
    assert environment.run("import demo.fast; print(demo.fast.half(-3))") == "-1"


OLD_PYPROJECT = '''\
# The top.
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "demo"  # not `Demo`
dynamic = ["version", "description"]
urls = { Home = "https://example.invalid" }
[[project.authors]]
name = "A"

[tool]
setuptools.packages = ["demo"]
other.text = """
[tool.setuptools]
"""

[tool.setuptools.dynamic]
version = { file = "VERSION" }

# About the index.
[[tool.uv.index]]
url = "https://me:secret@example.invalid/simple"
matrix = [
    ["project"],
]

[tool.warpwheel]
pin = false
# The end.
'''


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_the_present_pyproject_is_merged_in(project, translate, warpwheel, saved):
    script = """
        from setuptools import Extension, setup
        setup(description="Demo", ext_modules=[Extension("demo._core", ["module.c", "answer.c"])])
    """
    files = {"demo/__init__.py": "from ._core import answer", "VERSION": "2.5", "setup.py": script}
    folder = project({**files, "module.c": MODULE_C, "answer.c": "long answer(void) { return 7; }"})
    (folder / "pyproject.toml").write_bytes(saved(OLD_PYPROJECT).encode())
    text, merged, notes = translate(folder)
    assert not notes
    old = tomllib.loads(OLD_PYPROJECT)
    assert merged["build-system"] == {"requires": ["warpwheel"], "build-backend": "warpwheel"}
    assert merged["project"] == old["project"] | {"dynamic": ["version"], "description": "Demo"}
    assert merged["tool"].pop("warpwheel")["pin"] is False
    assert merged["tool"] == {name: old["tool"][name] for name in ("other", "uv")}
    for comment in ("# The top.", "# not `Demo`", "# About the index.\n[[tool.uv", "# The end."):
        assert comment in text

    (folder / "pyproject.toml").write_text(text)
    warpwheel("build", folder)
    assert only_wheel(folder / "dist").name.startswith("demo-2.5-")
    assert answer_of(only_wheel(folder / "dist")) == 7


@pytest.mark.parametrize(
    "flags",
    [
        "--cuda",
        "--cmake",
        pytest.param("--cmake --cuda", marks=SLOW),
    ],
)
def test_clangd_reads_a_new_project(warpwheel, tmp_path, flags):
    def errors(source):
        said = run("clangd", f"--check={source}", "--check-lines=1", status=None).stderr
        assert "Loaded compilation database" in said
        return [line for line in said.splitlines() if line.startswith("E[")]

    folder = tmp_path / "ops"
    warpwheel("init", folder, *flags.split())
    more = ["-Cdefaults.nvcc-flags=--use_fast_math -Xptxas -O2"] if flags == "--cuda" else []
    warpwheel("build", folder, "--inplace", "--arch", "9.0", *more)
    for source in folder.glob("csrc/*.c*"):
        assert errors(source) == []
        source.write_text(source.read_text() + "int broken = undeclared;\n")
        (error,) = errors(source)
        assert "'undeclared'" in error


@pytest.mark.parametrize("flags", ["", pytest.param("--cmake --cuda", marks=SLOW)])
def test_uv_run_follows_an_edit(warpwheel, tmp_path, own_wheels, registries, flags):
    def uv_run(*command):
        env = {"UV_FIND_LINKS": own_wheels, "UV_CACHE_DIR": tmp_path / "uv", "CUDAARCHS": "90"}
        return run("uv", "run", "--python", sys.executable, *command, cwd=folder, env=env).stdout

    folder = tmp_path / "ops"
    warpwheel("init", folder, *flags.split())
    assert " passed" in uv_run("pytest", "-q")
    (source,) = folder.glob("csrc/scale.c*")
    source.write_text(source.read_text().replace("*= factor", "+= factor"))
    assert uv_run("python", "-c", "import ops; print(ops.scale([1], 5))") == "[6.0]\n"
