"""Large data is only linked into the copy of the sources. Copy a file before it is changed."""

from __future__ import annotations

import os
import shutil
import sys
from typing import Any

# The first argument of each is a path. A hard link would be a way to write to it later.
CHANGES = frozenset(("os.chmod", "os.chown", "os.link", "os.truncate", "os.utime"))


def lies_in(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


def replace_link(path: str, copies: str) -> None:
    """Follow the links at `path` to the one that leaves the copies, and put its file there."""
    original = os.path.realpath(path)
    if lies_in(original, copies) or not os.path.isfile(original):
        return
    while os.path.islink(path):
        folder = os.path.realpath(os.path.dirname(path))
        target = os.path.join(folder, os.readlink(path))
        if target == original and lies_in(folder, copies):
            os.remove(path)
            shutil.copy2(original, path)
            return
        path = target


def install() -> None:
    copies = os.environ.pop("WARPWHEEL_COPIES", "")

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in CHANGES) and not isinstance(arguments[0], int):
            replace_link(os.fsdecode(arguments[0]), os.path.normpath(copies))

    if copies:
        sys.addaudithook(watch)
