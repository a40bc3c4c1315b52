"""`python -m port.record COPY WORK cuda|cpu` runs COPY/setup.py as far as `setup()`."""

from __future__ import annotations

import json
import os
import runpy
import sys
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import FrameType
from typing import Any

from . import stand_ins
from .config import all_arguments
from .recording import PYPROJECT_FILE, RESULT_FILE, STAND_IN


def watch_environment(copy: Path) -> set[str]:
    """Collects the variables that the project's own code looks up."""
    names: set[str] = set()
    environment_class: Any = type(os.environ)
    look_up = environment_class.__getitem__

    def watched(environment: Any, name: str) -> Any:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code.co_name in ("get", "getenv", "__contains__"):
            frame = frame.f_back
        if frame and Path(frame.f_code.co_filename).is_relative_to(copy):
            names.add(name)
        return look_up(environment, name)

    environment_class.__getitem__ = watched
    return names


def plain(value: Any, toolkit: str) -> Any:
    """The value in JSON's terms."""
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, stand_ins.Extension):
        return plain(vars(value), toolkit)
    if isinstance(value, Mapping):
        return {str(key): plain(item, toolkit) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, (str, bytes, type)):
        items = sorted(value, key=str) if isinstance(value, (set, frozenset)) else value
        return [plain(item, toolkit) for item in items]
    return str(value).replace(toolkit, f"{STAND_IN}cuda")


def main(copy: Path, work: Path, with_cuda: bool) -> None:
    torch, cuda = stand_ins.installed_versions()
    toolkit = work / "toolkit"
    pyproject = json.loads((work.parent / PYPROJECT_FILE).read_text(encoding="utf-8"))

    def setup(**given: Any) -> None:
        os.chdir(copy)
        arguments = all_arguments(given, pyproject)
        commands = arguments.pop("cmdclass", None) or {}
        recording = {
            "pyproject": pyproject,
            "arguments": plain(arguments, os.fspath(toolkit)),
            "commands": [name for name, kind in commands.items() if STAND_IN not in str(kind)],
            "variables": sorted(variables),
            "assigned": sorted({name for name, _ in os.environ.items() - environment}),
            "setting": f"with torch {torch} and CUDA {cuda}" if "torch" in sys.modules else "",
        }
        (work / RESULT_FILE).write_text(json.dumps(recording), encoding="utf-8")
        sys.exit(0)

    if with_cuda:
        values = stand_ins.torch_values(torch, cuda, stand_ins.make_toolkit(toolkit, cuda))
    else:
        stand_ins.hide_toolkits()
        values = stand_ins.torch_values(torch, None, None)
    stand_ins.Importer(values | stand_ins.tool_values(setup)).install()
    environment = set(os.environ.items())
    variables = watch_environment(copy)
    os.chdir(copy)
    sys.path[0] = os.fspath(copy)
    sys.argv = ["setup.py", "bdist_wheel"]
    script = os.fspath(copy / "setup.py")
    if not os.path.exists(script):
        setup()
    try:
        runpy.run_path(script, run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != script:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "cuda")
