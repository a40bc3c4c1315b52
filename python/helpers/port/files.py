"""The files that setuptools would put in the wheel, as `packages`, `include` and `exclude`."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from .manifest import manifest_files
from .recording import Recording, lines
from .toml import Table

# What builds and editors leave in a package. No wheel takes it unasked.
LEFTOVER = re.compile(r"(\.(so[.\d]*|pyd|dll|dylib|o|py[co]|orig|rej)|~)$|\.egg-info/")


def package_folder(arguments: Table, name: str) -> Path:
    folders = arguments.get("package_dir") or {}
    parts = name.split(".")
    for length in range(len(parts), -1, -1):
        if ".".join(parts[:length]) in folders:
            return Path(folders[".".join(parts[:length])], *parts[length:])
    return Path(*parts)


def folder_of(recording: Recording, name: str) -> Path:
    return Path(recording.path(str(package_folder(recording.arguments, name))))


def patterns_for(table: Table | None, package: str) -> list[str]:
    return [pattern for owner in ("", "*", package) for pattern in lines((table or {}).get(owner))]


def data_files(recording: Recording, package: str, from_manifest: set[Path]) -> set[Path]:
    arguments, folder = recording.arguments, folder_of(recording, package)
    root = glob.escape(os.fspath(recording.copy / folder))
    found = set(from_manifest)
    for pattern in ("*.pyi", "py.typed", *patterns_for(arguments.get("package_data"), package)):
        matches = glob.glob(os.path.join(root, pattern), recursive=True)
        found |= {Path(recording.path(match)) for match in matches}
    excluded = patterns_for(arguments.get("exclude_package_data"), package)
    return {
        path for path in found if not any(fnmatch(str(path), str(folder / x)) for x in excluded)
    }


def wheel_files(recording: Recording, files: set[Path], notes: list[str]) -> dict[Path, Path]:
    """The place in the wheel of each of the project's `files` that has one."""
    arguments = recording.arguments
    folders = {name: folder_of(recording, name) for name in arguments.get("packages") or []}
    listed: dict[Path, set[Path]] = {folder: set() for folder in folders.values()}
    for path in manifest_files(recording, files) if arguments.get("include_package_data") else ():
        nearest = next((folder for folder in path.parents if folder in listed), None)
        if nearest:
            listed[nearest].add(path)
    places = {}
    for name, folder in folders.items():
        if not (recording.project / folder).is_dir():
            notes.append(f"the package `{name}`, whose folder was not found")
        modules = {folder / path.name for path in (recording.copy / folder).glob("[!.]*.py")}
        modules.discard(Path("setup.py"))
        for path in (modules | data_files(recording, name, listed[folder])) & files:
            places[path] = Path(
                os.path.normpath(Path(*name.split("."), os.path.relpath(path, folder)))
            )
    for name in arguments.get("py_modules") or []:
        package, _, module = name.rpartition(".")
        path = folder_of(recording, package) / f"{module}.py"
        if path in files:
            places[path] = Path(*package.split("."), path.name)
        else:
            notes.append(f"the module `{name}`, whose file was not found")
    return places


def below(folder: Path, paths: set[Path]) -> set[Path]:
    size = len(folder.parts)
    return {path for path in paths if path.parts[:size] == folder.parts}


def cover_alike(chosen: set[Path], others: set[Path], suffix: str) -> Iterator[tuple[Path, str]]:
    folder = Path(os.path.commonpath([path.parent for path in chosen]))
    here = {path for path in chosen if path.parent == folder}
    others = below(folder, others)
    if suffix and not others:
        yield folder, f"*{suffix}" if here == chosen else f"**/*{suffix}"
        return
    if here and suffix and not any(path.parent == folder for path in others):
        yield folder, f"*{suffix}"
    else:
        yield from ((folder, glob.escape(path.name)) for path in sorted(here))
    for name in sorted({path.parts[len(folder.parts)] for path in chosen - here}):
        yield from cover_alike(below(folder / name, chosen), others, suffix)


def cover(chosen: set[Path], files: set[Path]) -> Iterator[tuple[Path, str]]:
    """Folders with a pattern each, which match the `chosen` and none of the other `files`."""
    for suffix in sorted({path.suffix for path in chosen}):
        alike = {path for path in chosen if path.suffix == suffix}
        others = {path for path in files - alike if path.name.endswith(suffix)}
        yield from cover_alike(alike, others, suffix)


def pattern_text(folder: Path, pattern: str) -> str:
    return Path(glob.escape(folder.as_posix()), pattern).as_posix()


def exclusions(unwanted: set[Path], wanted: set[Path]) -> list[str]:
    needed = {folder for path in wanted for folder in path.parents}
    strays = {path for path in unwanted if path.parent in needed}
    folders = {
        next(folder for folder in path.parents if folder.parent in needed)
        for path in unwanted - strays
    }
    whole = [pattern_text(folder, "") for folder in sorted(folders)]
    return whole + [pattern_text(*rule) for rule in cover(strays, wanted)]


def relocations(places: dict[Path, Path], files: set[Path]) -> Iterator[Table]:
    """`include` tables for files whose folder has another name in the wheel."""
    groups: dict[tuple[Path, Path], set[Path]] = {}
    for path, place in places.items():
        source, target = path.parent, place.parent
        while target.name and source.name == target.name:
            source, target = source.parent, target.parent
        groups.setdefault((source, target), set()).add(path)
    for (source, target), paths in sorted(groups.items()):
        for folder, pattern in cover(paths, files):
            to = target / folder.relative_to(source)
            yield {"from": pattern_text(folder, pattern), "to": to.as_posix()}


def package_settings(recording: Recording, notes: list[str]) -> Table:
    files = recording.files()
    places = wheel_files(recording, files, notes)
    wanted = set(places)
    packages: list[str] = []
    include: list[Any] = []
    exclude: list[str] = []
    for top in sorted({place.parts[0] for place in places.values()}):
        root = folder_of(recording, top)
        if top.endswith(".py"):
            root = folder_of(recording, "") / top
        offered = below(root, files) if root.name == top else set()
        in_place = {path for path in offered if places.get(path) == path.relative_to(root.parent)}
        if not in_place:
            continue
        packages.append(root.as_posix())
        data = {path for path in in_place if path.suffix not in (".py", ".pyi", ".typed")}
        include += [pattern_text(*rule) for rule in cover(data, offered)]
        unwanted = {path for path in offered - wanted if not LEFTOVER.search(path.as_posix())}
        exclude += exclusions(unwanted, offered & wanted)
        places = {path: place for path, place in places.items() if path not in in_place}
    extra = {"include": [*include, *relocations(places, files)], "exclude": exclude}
    return {"packages": packages, **{key: value for key, value in extra.items() if value}}
