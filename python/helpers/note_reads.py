"""List the files that the backend's Python reads, so that a change of one runs it again."""

from __future__ import annotations

import atexit
import importlib.util
import os
import site
import sys
import sysconfig
from types import FrameType
from typing import Any

# How the file names of code start.
STANDARD = (os.path.join(sysconfig.get_path("stdlib"), ""), "<frozen ")
HELPERS = os.path.join(os.path.dirname(__file__), "")


def source_of(path: str) -> str:
    """A module's source is not opened while its bytecode is fresh."""
    try:
        return importlib.util.source_from_cache(path)
    except ValueError:
        return path


def is_project_asking() -> bool:
    """Whether the nearest caller outside the standard library is a script of the project."""
    frame: FrameType | None = sys._getframe()
    while frame:
        name = frame.f_code.co_filename
        if "site-packages" in name or "dist-packages" in name:
            return False
        if not name.startswith((HELPERS, *STANDARD)):
            return True
        frame = frame.f_back
    return False


class AbsentModules:
    """The last finder. A script may build otherwise once a package that it looked for is there."""

    def __init__(self, paths: set[str]) -> None:
        self.paths = paths

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if path is None and is_project_asking():
            for folder in site.getsitepackages():
                stem = os.path.join(folder, name)
                self.paths.update((f"{stem}.py", os.path.join(stem, "__init__.py")))


def install(list_path: str, with_packages: bool = False) -> None:
    if not os.path.exists(list_path):
        return
    # Installed packages may be judged by their records. The kernel's files change all the time.
    known = (sysconfig.get_path("stdlib"), *site.getsitepackages(), "/proc", "/sys", "/dev")
    passed_over = tuple(os.path.join(folder, "") for folder in known)
    packages = tuple(os.path.join(folder, "") for folder in site.getsitepackages())
    paths: set[str] = set()

    def counts(path: str) -> bool:
        return (with_packages and path.startswith(packages)) or not path.startswith(passed_over)

    def is_browsed_record(path: str) -> bool:
        """Backends read the records of all packages, and a script those of the ones it needs."""
        is_record = path.startswith(packages) and os.path.dirname(path).endswith("-info")
        return is_record and not is_project_asking()

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path = os.fsdecode(arguments[0])
            path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
            is_read = not arguments[2] & (os.O_WRONLY | os.O_CREAT)
            if is_read and not os.path.isdir(path) and not is_browsed_record(path):
                paths.add(path)

    def write() -> None:
        files = {source_of(path) for path in tuple(paths) if counts(path)}
        if os.path.exists(list_path):
            with open(list_path, "ab") as file:
                file.writelines(os.fsencode(path) + b"\n" for path in files)

    if with_packages:
        sys.meta_path.append(AbsentModules(paths))
    sys.addaudithook(watch)
    atexit.register(write)
