"""Builds of one project for several CUDA majors, for `merge` to join.

A stand-in `libcudart.so.N` tells the major, so any number will do and no toolkit is needed.
"""

import json
import subprocess
import sys
import sysconfig
from email import message_from_bytes
from pathlib import Path

from support.environments import Venv
from support.specimens import LOCAL_TAG
from support.wheels import link, make_wheel, read_wheel

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
# `major()` gives what the C expression VALUE does.
MODULE = """
    #include <Python.h>
    int runtime_major(void), helper(void), shared(void);
    static PyObject *call(PyObject *self, PyObject *unused) { return PyLong_FromLong(VALUE); }
    static PyMethodDef methods[] = {{"major", call, METH_NOARGS, NULL}, {NULL}};
    static PyModuleDef_Slot slots[] = {
    #ifdef Py_GIL_DISABLED
        {Py_mod_gil, Py_MOD_GIL_NOT_USED},
    #endif
        {0}};
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "NAME", NULL, 0, methods, slots};
    PyMODINIT_FUNC PyInit_NAME(void) { return PyModuleDef_Init(&module); }
"""


class Builds:
    """Makes the inputs in `folder`, merges them, and installs the result."""

    def __init__(self, folder, warpwheel, python=sys.executable):
        self.folder, self.warpwheel, self.python = Path(folder), warpwheel, python
        self.out = self.folder / "out"
        ask = "import sysconfig; print(sysconfig.get_path('include'))"
        self.include = subprocess.check_output([python, "-c", ask], text=True).strip()

    def library(self, major, name, source, *flags):
        return link(self.folder / f"built{major}" / name, source, *flags)

    def runtime(self, major):
        path = self.folder / f"built{major}" / f"libcudart.so.{major}"
        code = f"int runtime_major(void) {{ return {major}; }}"
        return path if path.exists() else link(path, code)

    def module(self, major, *flags, name="_C", value=None):
        """By default it needs no library, as if cudart were linked statically."""
        source = MODULE.replace("NAME", name).replace("VALUE", value or str(major))
        return self.library(major, f"{name}.so", source, f"-I{self.include}", *flags)

    def linked_module(self, major, origin_to_site="..", *flags, **options):
        """One that finds its runtime in NVIDIA's package, as after `repair`."""
        path = f"-Wl,-rpath,$ORIGIN/{origin_to_site}/nvidia/cu{major}/lib"
        options.setdefault("value", "runtime_major()")
        return self.module(major, self.runtime(major), path, *flags, **options)

    def wheel(self, major, files, **changes):
        """In a folder whose name tells nothing. The file's name ends in `.cuN.whl`, unless set."""
        changes = {"name": "demo-1.0", "tag": LOCAL_TAG, **changes}
        changes.setdefault("file_name", f"{changes['name']}-{changes['tag']}.cu{major}.whl")
        if changes["file_name"] is None:
            del changes["file_name"]
        return make_wheel(self.folder / f"input{major}", files, **changes)

    def each(self, files_of, majors=(12, 13), **changes):
        return [self.wheel(major, files_of(major), **changes) for major in majors]

    def merge(self, wheels, *flags):
        result = self.warpwheel("merge", "--json", *wheels, "-o", self.out, *flags)
        (self.report,) = json.loads(result.stdout)["wheels"]
        self.messages = result.stderr
        self.path = Path(self.report["path"])
        self.members = read_wheel(self.path)
        (name,) = (name for name in self.members if name.endswith(".dist-info/METADATA"))
        self.metadata = message_from_bytes(self.members[name])
        return self.path

    def refusal(self, wheels, *flags, status=1):
        message = self.warpwheel("merge", *wheels, "-o", self.out, *flags, status=status).stderr
        assert not self.out.exists() or not any(self.out.iterdir())
        return message

    def install(self, *runtimes):
        self.venv = Venv(self.folder / "venv", python=self.python)
        self.venv.install(self.path)
        for major in runtimes:
            self.add(f"nvidia/cu{major}/lib/libcudart.so.{major}", self.runtime(major).read_bytes())
        return self.venv

    def unpack(self):
        """As `install`, without the time that pip takes."""
        self.venv = Venv(self.folder / "venv", python=self.python)
        for name, content in self.members.items():
            self.add(name, content)

    def add(self, name, content):
        path = self.venv.site_packages / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def run(self, code, major=None, **env):
        unset = dict.fromkeys(("CUDA_HOME", "CUDA_PATH"))
        return self.venv.run(code, env={**unset, "WARPWHEEL_SELECT_CUDA": major, **env})

    def under_each(self, code, majors=(12, 13)):
        return [self.run(code, major) for major in majors]

    def failure(self, statement, major=None, **env):
        """The message of the ImportError that a statement must raise."""
        code = f"try:\n {statement}\nexcept ImportError as error:\n print(error)\nelse:\n exit(1)"
        return self.run(code, major, **env)
