"""Tiny packages, and a project whose backend reports the environment that it ran in."""

import json
import sys
import textwrap
import zipfile
from pathlib import Path

from support.files import write_files
from support.wheels import link, make_wheel

VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
TAG = "cp" + VERSION.replace(".", "")

BACKEND = """
    import base64, hashlib, importlib.util, json, sys, zipfile

    def get_requires_for_build_wheel(settings=None):
        return ASKS

    def build_wheel(folder, settings=None, metadata=None):
        seen = {"prefix": sys.prefix}
        for name in ("alpha", "beta", "pytest", "torch"):
            if spec := importlib.util.find_spec(name):  # a real torch is slow to import
                is_ours = open(spec.origin).read().startswith("VALUE")
                seen[name] = __import__(name).VALUE if is_ours else None
        info = "NAME-1.0.dist-info"
        files = {
            "NAME/__init__.py": open("module.py").read(),
            "NAME/seen.json": json.dumps(seen),
            f"{info}/METADATA": "Metadata-Version: 2.1\\nName: NAME\\nVersion: 1.0\\n" + HEADERS,
            f"{info}/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        }
        record = f"{info}/RECORD,,\\n"
        with zipfile.ZipFile(f"{folder}/NAME-1.0-py3-none-any.whl", "w") as wheel:
            for name, text in files.items():
                digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest())
                record += f"{name},sha256={digest.decode().rstrip('=')},{len(text)}\\n"
                wheel.writestr(name, text)
            wheel.writestr(f"{info}/RECORD", record)
        return "NAME-1.0-py3-none-any.whl"
"""


def package(folder, name, value, *, version="1.0", requires=(), files=None):
    """A wheel whose module has `VALUE`."""
    members = {f"{name}/__init__.py": f"VALUE = {value!r}\n", **(files or {})}
    metadata = "".join(f"Requires-Dist: {text}\n" for text in requires)
    return make_wheel(
        folder, members, name=f"{name}-{version}", tag="py3-none-any", metadata=metadata
    )


def install_library_package(site, name, library, source, *flags, requires=(), file=None):
    """Installs a package with the library in `lib/`, under the name `file`, and gives its path."""
    path = link(Path(site) / name / "lib" / library, source, *flags)
    for other in set(path.parent.iterdir()) - {path}:
        other.unlink()
    path = path.rename(path.with_name(file or library))
    fields = "".join(f"Requires-Dist: {text}\n" for text in requires)
    files = {
        f"{name}/__init__.py": "",
        f"{name}-1.0.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
        + fields,
        f"{name}-1.0.dist-info/RECORD": f"{name}/__init__.py,,\n{name}/lib/{path.name},,\n",
    }
    write_files(site, files)
    return path


def reporter(*, name="probe", requires=(), asks=(), headers="", module="", tables=""):
    """The files of a project. It `requires` some packages, and its backend `asks` for more."""
    backend = textwrap.dedent(BACKEND).replace("NAME", name)
    return {
        "backend.py": f"ASKS = {list(asks)!r}\nHEADERS = {headers!r}\n{backend}",
        "module.py": module,
        "pyproject.toml": f"[build-system]\nrequires = {json.dumps(list(requires))}\n"
        'build-backend = "backend"\nbackend-path = ["."]\n'
        f'[project]\nname = "{name}"\nversion = "1.0"\n{textwrap.dedent(tables)}\n',
    }


def seen_by(folder, name="probe"):
    """What the backend could import when it built the wheel in `folder/dist`."""
    with zipfile.ZipFile(Path(folder) / "dist" / f"{name}-1.0-py3-none-any.whl") as wheel:
        return json.loads(wheel.read(f"{name}/seen.json"))
