"""Projects for matrices, with a backend that compiles one small file and tells what it saw."""

import json
import shutil
import sys
import textwrap
import zipfile
from pathlib import Path

from support.machine import toolkit
from support.programs import run

BACKEND = """
    import importlib.metadata, json, os, subprocess, sys, tempfile
    from pathlib import Path

    def get_requires_for_build_wheel(settings=None):
        return json.loads(Path("asks.json").read_text())

    def build_wheel(folder, settings=None, metadata=None):
        cell = os.environ.get("WARPWHEEL_CELL", "")
        with open(os.environ["TRACE"], "a") as trace:
            print(cell, file=trace)
        if (Path(os.environ["TRACE"]).parent / f"break-{cell}").exists():
            sys.exit(f"{cell} is broken on purpose")
        name, version, kind = json.loads(Path("project.json").read_text())
        version = version.replace("MAJOR", os.environ.get("TOLD_MAJOR", ""))
        python = f"cp3{sys.version_info.minor}"
        machine = "linux_" + os.uname().machine
        tag = {"own": f"{python}-{python}{sys.abiflags}-{machine}",
               "stable": f"{python}-abi3-{machine}", "pure": "py3-none-any"}[kind]
        told = {key: value for key, value in os.environ.items() if key.startswith("TOLD_")}
        packages = {d.name: d.locate_file(d.name + "/__init__.py").read_text()
                    for d in importlib.metadata.distributions() if d.name.startswith("part")}
        tree = Path(tempfile.mkdtemp(dir="."))
        info = tree / f"{name}-{version}.dist-info"
        info.mkdir()
        (tree / name).mkdir()
        (tree / name / "__init__.py").write_text(
            Path("module.py").read_text() + f"MAJOR = {told.get('TOLD_MAJOR')!r}\\n")
        (tree / name / "seen.json").write_text(
            json.dumps({"env": told, "settings": settings, "packages": packages}))
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n")
        (info / "WHEEL").write_text(f"Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\nTag: {tag}\\n")
        if kind != "pure":
            subprocess.check_call("$CC $CFLAGS -fPIC -c value.c -o value.o && "
                                  f"$CC -shared value.o -o {tree.name}/{name}/libvalue.so $LDFLAGS",
                                  shell=True)
        subprocess.check_call([os.environ["WARPWHEEL"], "pack", tree, "-o", folder])
        return os.listdir(folder)[0]
"""


def scripted(tables="", *, name="demo", kind="own", requires=(), asks=(), version="1.0", more=""):
    """`kind` is "own", "stable" or "pure". With no `version`, only the backend knows it."""
    stated = f'version = "{version}"' if version else 'dynamic = ["version"]'
    files = {
        "pyproject.toml": f"[build-system]\nrequires = {json.dumps(list(requires))}\n"
        'build-backend = "backend"\nbackend-path = ["."]\n'
        f'[project]\nname = "{name}"\n{stated}\n{more}\n{textwrap.dedent(tables)}\n',
        "backend.py": BACKEND,
        "project.json": json.dumps([name, version or "1.0", kind]),
        "asks.json": json.dumps(list(asks)),
        "module.py": "EDITION = 1\n",
    }
    if kind != "pure":
        files["value.c"] = "int value(void) { return 1; }\n"
    return files


def seen_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return json.loads(archive.read(Path(wheel).name.split("-")[0] + "/seen.json"))


def stand_in_toolkits(folder, *versions):
    """Their roots, as a TOML list. They will do for projects that compile only host code."""
    return json.dumps([str(toolkit(folder / f"cuda-{v}", f"{v}.1")) for v in versions])


def other_python():
    """The minor version of a Python, other than ours, that extensions can be built for; or None."""
    has_headers = "import sysconfig; open(sysconfig.get_path('include') + '/Python.h')"
    for minor in sorted(set(range(10, 16)) - {sys.version_info.minor}):
        in_pyenv = Path.home().glob(f".pyenv/versions/3.{minor}.*/bin/python")
        for program in filter(None, [*in_pyenv, shutil.which(f"python3.{minor}")]):
            if run(program, "-c", has_headers, status=None).returncode == 0:
                return minor
    return None


def names_in(folder):
    return sorted(path.name for path in Path(folder).glob("*.whl"))


class Builder:
    """Runs matrices. `ran` are the cells whose scripted backend ran in the last one."""

    def __init__(self, warpwheel, folder):
        self.warpwheel = warpwheel
        self.trace = folder / "trace" / "cells"
        self.trace.parent.mkdir()

    def switch_for(self, cell):
        """While this file exists, the cell's backend fails."""
        return self.trace.parent / f"break-{cell}"

    def __call__(self, folder, *flags, env=None, **options):
        """Gives {"build cp312": "built", ...}."""
        self.trace.write_text("")
        env = {"TRACE": self.trace, **(env or {})}
        result = self.warpwheel("build", folder, "--json", *flags, env=env, **options)
        report = json.loads(result.stdout)
        self.said, self.wheels = result.stderr, report["wheels"]
        self.steps = {f"{step['step']} {step['cell']}": step for step in report["steps"]}
        self.ran = sorted(self.trace.read_text().split())
        return {key: step["result"] for key, step in self.steps.items()}

    def plan(self, folder, *flags):
        return json.loads(self.warpwheel("plan", folder, "--json", *flags).stdout)

    def cells(self, folder, *flags):
        return {cell["name"]: cell for cell in self.plan(folder, *flags)["cells"]}
