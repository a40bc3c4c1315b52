"""Note what a project's scripts learn without opening a file: that one exists, what a folder
holds, and that a server was asked."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
import time
from typing import Any

from note_reads import is_project_asking

STAT_EVENT = "warpwheel.stat"


class AuditedStat:
    """An object, since a function would be bound by the classes of pathlib that hold it."""

    def __init__(self) -> None:
        self.plain = os.stat

    def __call__(self, path: Any, *, dir_fd: int | None = None, **options: Any) -> os.stat_result:
        if dir_fd is None and isinstance(path, (str, bytes, os.PathLike)):
            sys.audit(STAT_EVENT, path)
        return self.plain(path, dir_fd=dir_fd, **options)


@functools.cache
def audit_stat() -> None:
    """Python has no audit event of its own for `os.stat`, and so none for `os.path.exists`."""
    os.stat = AuditedStat()
    for functions in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        functions.add(os.stat)


def is_listing(event: str, arguments: tuple[Any, ...]) -> bool:
    """For an audit hook to call. The listings of `import` do not count."""
    return (
        event in ("os.listdir", "os.scandir")
        and not isinstance(arguments[0], int)
        and not sys._getframe(2).f_code.co_filename.startswith("<frozen importlib")
    )


def install(list_path: str) -> None:
    """A line that ends in `/` is a folder that only has to exist, and `?` stands for a server."""
    if not os.path.exists(list_path):
        return
    started = time.time()
    asked: set[str] = set()
    lines: set[str] = set()

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and isinstance(arguments[1], tuple):
            lines.add("?")
        elif event == STAT_EVENT and is_project_asking():
            asked.add(os.path.abspath(os.fsdecode(arguments[0])))
        elif is_listing(event, arguments) and is_project_asking():
            folder = os.path.abspath(os.fsdecode(arguments[0] or "."))
            if folder not in sys.path:
                lines.add(folder)

    def is_own_work(path: str) -> bool:
        with contextlib.suppress(OSError, ValueError):
            return os.lstat(path).st_ctime >= started
        return False

    def write() -> None:
        for path in tuple(asked):
            if os.path.isdir(path):
                lines.add(os.path.join(path, ""))
            elif not is_own_work(path):
                lines.add(path)
        kept = [line for line in tuple(lines) if not line.startswith(("/proc", "/sys/", "/dev/"))]
        if os.path.exists(list_path):
            with open(list_path, "ab") as file:
                file.writelines(os.fsencode(line) + b"\n" for line in kept)

    audit_stat()
    sys.addaudithook(watch)
    atexit.register(write)
