"""The table that `init` prints gives the wheel that pip gives."""

import ctypes
import json
import sys
import zipfile
from email import message_from_bytes

import pytest
from support import only_wheel, run, write_files

try:
    import tomllib
except ImportError:
    import tomli as tomllib

PROJECT = '[project]\nname = "ops"\nversion = "1"\n'
MODULE = """
    #include <Python.h>
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "m"};
    PyMODINIT_FUNC PyInit_m(void) { return PyModule_Create(&definition); }
    #ifdef NDEBUG
    int asserts = 0;
    #else
    int asserts = 1;
    #endif
"""
TREE = """ops/__init__.py ops/jit.cuh ops/private.cuh ops/notes.txt ops/table.json ops/LIST
    ops/data/a.json ops/data/deep/b.json ops/data/deep/b.txt ops/data/[x].bin ops/data/y.bin
    ops/sub/__init__.py ops/sub/c.json ops/sub/k.cu ops/tests/__init__.py ops/tests/big.json
    ops/loose/script.py""".split()


def tree(root="", *more):
    return dict.fromkeys([root + name for name in (*TREE, *more)], "")


PROJECTS = {
    "lists": {
        **tree("", "helpers/__init__.py", "tool.py", "other.py", "unlisted/__init__.py"),
        "ops/m.c": MODULE,
        "setup.py": "from setuptools import *\nsetup(ext_modules=[Extension('m', ['ops/m.c'])])",
        "pyproject.toml": PROJECT
        + """
            [tool.setuptools]
            packages = ["ops", "ops.sub", "helpers"]
            py-modules = ["tool"]
            include-package-data = false
            package-data.ops = ["*.cuh", "data/**/*.json", "LIST", "data/?x?.bin"]
            package-data."*" = ["*.cu"]
            exclude-package-data.ops = ["private.*"]
        """,
    },
    "find and a manifest": {
        **tree("lib/", "extra/mod.py", "unlisted/__init__.py"),
        "MANIFEST.in": "graft lib/ops/data\nprune lib/ops/data/deep\nrecursive-include lib *.cuh\n"
        "global-include *.cu\nexclude lib/ops/private.cuh",
        "pyproject.toml": PROJECT
        + """
            [tool.setuptools.packages.find]
            where = ["lib"]
            include = ["ops*", "extra"]
            exclude = ["*.tests"]
        """,
    },
    "renamed folders": {
        **tree("", "plugins/__init__.py", "plugins/p.json"),
        "pyproject.toml": PROJECT
        + """
            [tool.setuptools]
            packages = ["fast", "fast.sub", "fast.more"]
            package-dir = { fast = "ops", "fast.more" = "plugins" }
            package-data."*" = ["*.json"]
        """,
    },
    "discovery and dynamic keys": {
        **tree("src/", "tool.py"),
        "src/ops/about.py": "NUMBERS = (2, 1)",
        "needs.txt": "# comment\nsix>=1\n",
        "dev.txt": "ruff",
        "doc/intro.md": "# Ops",
        "pyproject.toml": """
            [project]
            name = "ops"
            authors = [{ name = "A" }]
            dynamic = ["version", "dependencies", "optional-dependencies", "readme"]
            scripts.ops = "ops:main"
            [tool.setuptools.dynamic]
            version.attr = "ops.about.NUMBERS"
            dependencies.file = ["needs.txt"]
            optional-dependencies.dev.file = "dev.txt"
            readme = { file = ["doc/intro.md"], content-type = "text/markdown" }
        """,
    },
    "a flat layout": {
        **tree("", "tests/test_a.py", "docs/conf.py"),
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "setuptools.build_meta"\n'
        + PROJECT,
    },
    "setup.cfg": {
        **tree("src/"),
        "src/ops/__init__.py": "from ._version import __version__",
        "src/ops/_version.py": "__version__ = '3.0'",
        "MANIFEST.in": "include src/ops/*.txt",
        "pyproject.toml": "",
        "setup.cfg": """
            [metadata]
            name = ops
            version = attr: ops.__version__
            [options]
            packages = find:
            package_dir = =src
            include_package_data = True
            install_requires = six
            [options.packages.find]
            where = src
            exclude = ops.tests
            [options.package_data]
            * = *.json, *.cuh
            [options.exclude_package_data]
            ops.sub = c.*
        """,
    },
}


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if not name.endswith("/")}
        (info,) = {name.partition("/")[0] for name in names if ".dist-info/" in name}
        metadata = message_from_bytes(archive.read(f"{info}/METADATA"))
    return {
        "files": sorted(name for name in names if not name.startswith(info)),
        "release": info,
        "has entry points": f"{info}/entry_points.txt" in names,
        "requirements": sorted(
            text.replace(" ", "").replace("'", '"')
            for text in metadata.get_all("Requires-Dist", [])
        ),
        "readme": metadata.get_payload().strip(),
    }


@pytest.fixture
def port(warpwheel):
    def ported(folder):
        answer = json.loads(warpwheel("init", folder, "--json", "--python", sys.executable).stdout)
        assert answer["not_carried_over"] == []
        (folder / "pyproject.toml").write_text(answer["table"])
        for name in ("setup.py", "setup.cfg", "MANIFEST.in"):
            (folder / name).unlink(missing_ok=True)
        run("git", "init", "-q", folder)
        run("git", "add", "-A", cwd=folder)
        warpwheel("build", folder)
        return only_wheel(folder / "dist")

    return ported


def by_pip(folder):
    flags = "--no-build-isolation", "--no-deps", "--no-index", "-w", folder.parent / "out"
    run(sys.executable, "-m", "pip", "wheel", *flags, folder)
    return only_wheel(folder.parent / "out")


@pytest.mark.parametrize("name", PROJECTS)
def test_the_wheel_has_what_pips_has(project, port, name):
    expected = contents(by_pip(project(PROJECTS[name], "old")))
    assert contents(port(project(PROJECTS[name]))) == expected


def test_an_extension_of_the_table_keeps_its_asserts(project, port, tmp_path):
    module = '{ name = "m", sources = ["m.c"], undef-macros = ["NDEBUG"], define-macros = [["A"]] }'
    folder = project({"m.c": MODULE})
    write_files(folder, {"pyproject.toml": f"{PROJECT}[tool.setuptools]\next-modules = [{module}]"})
    with zipfile.ZipFile(port(folder)) as wheel:
        path = wheel.extract(next(n for n in wheel.namelist() if n.endswith(".so")), tmp_path)
    assert ctypes.c_int.in_dll(ctypes.CDLL(path), "asserts").value == 1


@pytest.mark.parametrize(
    ("options", "cfg", "with_asserts"),
    [
        ("", "", {"nvcc-flags"}),
        ("extra_compile_args={'nvcc': ['-DNDEBUG'], 'cxx': ['-UNDEBUG']}", "", {"cxx-flags"}),
        ("define_macros=[('NDEBUG', None)]", "", set()),
        ("undef_macros=['NDEBUG'], extra_compile_args={'cxx': ['-DNDEBUG']}", "", {"nvcc-flags"}),
        ("", "[build_ext]\nundef = NDEBUG", {"cxx-flags", "nvcc-flags"}),
    ],
)
def test_each_compiler_keeps_its_asserts(warpwheel, project, options, cfg, with_asserts):
    script = f"""
        from setuptools import setup
        from torch.utils.cpp_extension import CUDAExtension
        module = CUDAExtension("m", ["a.cpp", "k.cu"], {options})
        setup(name="ops", version="1", ext_modules=[module])
    """
    table = tomllib.loads(warpwheel("init", project({"setup.py": script, "setup.cfg": cfg})).stdout)
    (extension,) = table["tool"]["warpwheel"]["extension"]
    assert {key for key, value in extension.items() if "-UNDEBUG" in value} == with_asserts
