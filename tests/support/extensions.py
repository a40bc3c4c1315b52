"""Tiny projects for the tests of native builds, and ways to look at what they produce."""

import os
import re
import sys
import textwrap
import zipfile
from pathlib import Path

from support.files import ROOT, write_files
from support.programs import run


def module_c(name, value="PyLong_FromLong(answer())", declarations="long answer(void);"):
    """The source of a module whose `answer()` returns the object that the C text `value` makes."""
    return f"""
#include <Python.h>
{declarations}
static PyObject *call(PyObject *self, PyObject *unused) {{ return {value}; }}
static PyMethodDef methods[] = {{{{"answer", call, METH_NOARGS, NULL}}, {{NULL}}}};
static struct PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{name}", NULL, -1, methods}};
PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&module); }}
"""


MODULE_C = module_c("_core")
ANSWER_C = """
    #include "answer.h"
    long answer(void) { return ANSWER; }
"""
KERNEL_CU = """
    namespace {
    __global__ void fill(long *out) { *out = 42; }
    }
    void launch(long *out) { fill<<<1, 1>>>(out); }
    extern "C" long answer(void) { return 42; }
"""
HEADER = """
    [build-system]
    requires = ["warpwheel"]
    build-backend = "warpwheel"

    [project]
    name = "demo"
    version = "1.0"
"""
EXTENSION = """
    [[tool.warpwheel.extension]]
    name = "demo._core"
    sources = ["csrc/*"]
"""


def pyproject(*tables):
    return "".join(textwrap.dedent(table) + "\n" for table in (HEADER, *tables))


def demo(keys="", files=None, *, before=""):
    """A package `demo` with one C extension. `keys` go into the extension's table, `before` above
    it; a file given as None is left out."""
    merged = {
        "pyproject.toml": pyproject(before, EXTENSION, keys),
        "demo/__init__.py": "from demo._core import answer\n",
        "csrc/module.c": MODULE_C,
        "csrc/answer.c": ANSWER_C,
        "csrc/answer.h": "#ifndef ANSWER\n#define ANSWER 42\n#endif\n",
        **(files or {}),
    }
    return {name: text for name, text in merged.items() if text is not None}


def cuda_demo(keys="", files=None, **options):
    sources = {"csrc/answer.c": None, "csrc/kernel.cu": KERNEL_CU}
    return demo(keys, {**sources, **(files or {})}, **options)


def call_hook(warpwheel, python, folder, expression, **options):
    """Calls the checkout's shim, which finds the program on PATH."""
    path = os.pathsep.join([str(warpwheel.path.parent), os.environ["PATH"]])
    variables = {"PYTHONPATH": ROOT / "python", "PATH": path}
    code = f"import warpwheel; print(warpwheel.{expression})"
    return run(python, "-B", "-c", code, cwd=folder, env=variables, **options)


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return Path(folder)


def answer_from(folder):
    """What `demo.answer()` gives when `demo` is imported from a folder."""
    code = f"import sys; sys.path.insert(0, {str(folder)!r}); import demo; print(demo.answer())"
    return int(run(sys.executable, "-I", "-S", "-B", "-c", code).stdout)


def answer_of(wheel):
    wheel = Path(wheel)
    return answer_from(unpack(wheel, wheel.with_suffix(".unpacked")))


def module_of(wheel):
    wheel = Path(wheel)
    (module,) = unpack(wheel, wheel.with_suffix(".unpacked")).glob("demo/_core*.so")
    return module


def built_sources(result):
    """The sources whose objects a build wrote, by its log."""
    return sorted(re.findall(r"Built \[\d+/\d+\] (.*)", result.stderr))


def search_path(library):
    found = re.search(r"\(R(?:UN)?PATH\).*\[(.*)\]", run("readelf", "-d", library).stdout)
    return found.group(1).split(":") if found else []


def needed(library):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-d", library).stdout)


def stand_in_torch(site, version, *, cuda=None, hip=None):
    """A torch of a few lines, since the real headers take minutes to compile. Its one function,
    `c10::minor_version()`, lives in libc10."""
    root = write_files(
        Path(site) / "torch",
        {
            "__init__.py": "",
            "version.py": f"__version__ = {version!r}\ncuda = {cuda!r}\nhip = {hip!r}\n",
            "include/stand_in.h": f"""
                #define BUILT_FOR_MINOR {version.split(".")[1]}
                namespace c10 {{ long minor_version(); }}
            """,
            "include/torch/csrc/api/include/torch/version.h": "",
            "lib/c10.cpp": """
                #include "../include/stand_in.h"
                extern const char abi[] = "__cxx11";
                long c10::minor_version() { return BUILT_FOR_MINOR; }
            """,
        },
    )
    library = root / "lib/libc10.so"
    run("c++", "-shared", "-fPIC", root / "lib/c10.cpp", "-o", library, "-Wl,-soname,libc10.so")
    vendor = ["c10_hip", "torch_hip"] if hip else ["c10_cuda", "torch_cuda"] if cuda else []
    for name in ["torch", "torch_cpu", "torch_python", *vendor]:
        (root / f"lib/lib{name}.so").symlink_to(library.name)
    metadata = f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
    write_files(site, {f"torch-{version}.dist-info/METADATA": metadata})
    return root


def torch_demo(keys="", files=None, **options):
    """Answers 100 times the minor version of the torch it was built for, plus the loaded one's."""
    source = """
        #include <stand_in.h>
        extern "C" long answer(void) { return 100 * BUILT_FOR_MINOR + c10::minor_version(); }
    """
    sources = {"csrc/answer.c": None, "csrc/answer.cpp": source, **(files or {})}
    return demo('uses = ["torch"]\n' + keys, sources, **options)
