"""Bring large ignored files into the copy of the sources when a script turns out to want them."""

from __future__ import annotations

import fnmatch
import os
import re
import shutil
import sys
import threading
from typing import Any

from note_probes import STAT_EVENT, audit_stat, is_listing
from note_reads import STANDARD, is_project_asking


def matches(pattern: list[str], parts: list[str]) -> bool:
    if not pattern or not parts:
        return not pattern and not parts
    if pattern[0] == "**":
        return len(pattern) == 1 or matches(pattern[1:], parts) or matches(pattern, parts[1:])
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and matches(pattern[1:], parts[1:])


class LeftOut:
    def __init__(self, originals: dict[str, str]) -> None:
        self.originals = originals  # by their places in the copy
        self.names = set(map(os.path.basename, originals))
        self.project = os.path.join(os.getcwd(), "")
        self.lock = threading.RLock()

    def fetch(self, place: str) -> None:
        with self.lock:
            original = self.originals.pop(place, None)
            if original and not os.path.lexists(place):
                shutil.copy2(original, place)

    def fetch_file(self, path: Any) -> None:
        path = os.fsdecode(path)
        if os.path.basename(path) in self.names or os.path.islink(path):
            self.fetch(os.path.realpath(path))

    def fetch_matches(self, folder: Any, pattern: str) -> None:
        """The folders before the first wildcard may be links."""
        start, rest = os.fsdecode(folder), pattern.replace(os.sep, "/").split("/")
        while len(rest) > 1 and not re.search(r"[*?]", rest[0]):
            start = os.path.join(start, rest.pop(0) or "/")
        start = os.path.join(os.path.realpath(start), "")
        for place in tuple(self.originals):
            if place.startswith(start) and matches(rest, place[len(start) :].split(os.sep)):
                self.fetch(place)

    def fetch_tree(self, path: Any) -> None:
        """Whoever walks the whole project is looking for sources."""
        path = os.fsdecode(path)
        if not self.project.startswith(os.path.join(os.path.realpath(path), "")):
            self.fetch_file(path)
            self.fetch_matches(path, "**")

    def fetch_named(self, command: Any) -> None:
        words = command if isinstance(command, (list, tuple)) else [command]
        for word in map(os.fsdecode, words):
            for piece in {word, *re.split(r"[\s=\"']+", word)}:
                if "*" in piece:
                    self.fetch_matches("", piece)
                else:
                    self.fetch_tree(piece)

    def take_request(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == STAT_EVENT:
            self.fetch_file(arguments[0])
        elif event == "glob.glob":
            self.fetch_matches("", os.fsdecode(arguments[0]))
        elif event.startswith("pathlib."):
            self.fetch_matches(arguments[0], "**/" * event.endswith("rglob") + str(arguments[1]))
        elif event in ("subprocess.Popen", "os.system"):
            self.fetch_named(arguments[event == "subprocess.Popen"])
        else:
            self.fetch_tree(arguments[0])


REQUESTS = {STAT_EVENT, "glob.glob", "pathlib.Path.glob", "pathlib.Path.rglob", "os.walk"}
REQUESTS |= {"shutil.copytree", "subprocess.Popen", "os.system"}


def install(list_path: str) -> None:
    """The list has each file's place in the copy and then its own path, each ended by a NUL."""
    if not os.path.exists(list_path):
        return
    with open(list_path, "rb") as file:
        paths = os.fsdecode(file.read()).split("\0")[:-1]
    left_out = LeftOut(dict(zip(map(os.path.realpath, paths[::2]), paths[1::2])))

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            left_out.fetch_file(arguments[0])
        elif event in REQUESTS and is_project_asking():
            left_out.take_request(event, arguments)
        elif is_listing(event, arguments) and is_project_asking():
            caller = sys._getframe(1).f_code
            if caller.co_name == "iterdir" or not caller.co_filename.startswith(STANDARD):
                left_out.fetch_matches(arguments[0] or ".", "*")

    audit_stat()
    sys.addaudithook(watch)
