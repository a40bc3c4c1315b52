"""Translates CUDA sources with torch's hipify, without importing torch or writing to the project.

hipify writes its results beside its inputs, so it is given a scratch copy of the sources and the
headers that they reach. The job is JSON in the first argument; the answer is the last line printed.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import shutil
import sys
import tempfile
import types
from pathlib import Path
from typing import Any

INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".ipp", ".tpp")


def load_hipify(torch_dir: Path) -> Any:
    """Empty stand-ins for the parent packages keep torch's own start-up from running."""
    for name, folder in (("torch", torch_dir), ("torch.utils", torch_dir / "utils")):
        package = types.ModuleType(name)
        package.__path__ = [str(folder)]
        sys.modules[name] = package
    return importlib.import_module("torch.utils.hipify.hipify_python")


def normalized(path: Path) -> Path:
    return Path(os.path.normpath(path))


def reachable(
    project: Path, sources: list[Path], include_dirs: list[Path], watched: set[Path]
) -> set[Path]:
    """The sources, what they include, and neighbouring headers, which a macro may name."""
    found: set[Path] = set()
    listed: set[Path] = set()
    pending = list(sources)
    while pending:
        path = normalized(pending.pop())
        if path in watched or project not in path.parents:
            continue
        watched.add(path)
        if not path.is_file():
            continue
        found.add(path)
        for name in INCLUDE.findall(path.read_bytes()):
            pending += [folder / os.fsdecode(name) for folder in (path.parent, *include_dirs)]
        if path.parent not in listed:
            listed.add(path.parent)
            pending += [p for p in path.parent.iterdir() if p.suffix in HEADER_SUFFIXES]
    return found


def mirror(scratch: Path, out: Path) -> list[Path]:
    """Makes `out` equal to `scratch`, leaving equal files alone so that they stay compiled."""
    wanted = {out / p.relative_to(scratch): p for p in scratch.rglob("*") if p.is_file()}
    for stale in [p for p in out.rglob("*") if p.is_file() and p not in wanted]:
        stale.unlink()
    for target, source in wanted.items():
        if not target.is_file() or target.read_bytes() != source.read_bytes():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    return list(wanted)


def translate(job: dict[str, Any], scratch: Path) -> dict[str, list[str]]:
    project, out = Path(job["project"]), Path(job["out"])
    sources = [Path(source) for source in job["sources"]]
    include_dirs = [Path(folder) for folder in job["include_dirs"]]

    def moved(path: Path, root: Path) -> Path:
        inside = path == project or project in path.parents
        return root / path.relative_to(project) if inside else path

    watched: set[Path] = set()
    for path in reachable(project, sources, include_dirs, watched):
        moved(path, scratch).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, moved(path, scratch))

    own = {source: str(moved(source, scratch)) for source in sources if project in source.parents}
    results = load_hipify(Path(job["torch"])).hipify(
        project_directory=str(scratch),
        output_directory=str(scratch),
        header_include_dirs=[str(moved(d, scratch)) for d in include_dirs if moved(d, out) != d],
        extra_files=list(own.values()),
        extensions=(".cu", ".c", ".cc", ".cpp", ".cxx", *HEADER_SUFFIXES),
        show_progress=False,
        is_pytorch_extension=True,
        hipify_extra_files_only=True,
    )

    def translated(source: Path) -> Path:
        if source not in own:
            return source
        result = Path(results[own[source]].hipified_path or own[source])
        if result.suffix == ".cu":  # it needed no change, but is still for hipcc
            result = Path(shutil.copyfile(result, result.with_suffix(".hip")))
        return out / result.relative_to(scratch)

    new_sources = [translated(source) for source in sources]
    return {
        "sources": [str(source) for source in new_sources],
        "include_dirs": [str(moved(folder, out)) for folder in include_dirs],
        "made": [str(path) for path in mirror(scratch, out)],
        "watched": sorted(map(str, watched)),
    }


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="warpwheel-hipify-") as scratch:
        answer = translate(json.loads(sys.argv[1]), Path(scratch).resolve())
    print()
    print(json.dumps(answer))


main()
