"""The files of setuptools' sdist, from which `include_package_data` takes a package's data."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

from .recording import Recording, lines

WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "[!": "[^"}


def matching(files: set[Path], pattern: str) -> set[Path]:
    def translate(token: re.Match[str]) -> str:
        return WILDCARDS.get(token[0]) or (token[0] if token[0] in "[]-" else re.escape(token[0]))

    expression = re.compile(re.sub(r"\*\*/?|\[!|.", translate, Path(pattern).as_posix()))
    return {path for path in files if expression.fullmatch(path.as_posix())}


def patterns_of(command: str, words: list[str]) -> list[str]:
    if command in ("graft", "prune"):
        return [f"{word}/**" for word in words]
    if command.startswith("recursive-"):
        return [f"{words[0]}/**/{word}" for word in words[1:]]
    return [f"**/{word}" for word in words] if command.startswith("global-") else words


def tracked_files(project: Path) -> set[Path]:
    command = ["git", "ls-files", "-z", "--recurse-submodules"]
    try:
        listed = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    except OSError:
        return set()
    return set(map(Path, listed.stdout.split("\0")))


def manifest_files(recording: Recording, files: set[Path]) -> set[Path]:
    """Those of the project's `files` that the extensions, setuptools-scm and MANIFEST.in bring."""
    arguments = recording.arguments
    listed = set()
    for extension in arguments["ext_modules"]:
        if isinstance(extension, dict):
            names = *extension["sources"], *extension["depends"]
            listed |= {Path(recording.path(name)) for name in names}
    requirements = recording.pyproject.get("build-system", {}).get("requires")
    if arguments.get("use_scm_version") or re.search("setuptools.scm", str(requirements)):
        listed |= tracked_files(recording.project)
    template = recording.copy / "MANIFEST.in"
    text = template.read_text(encoding="utf-8", errors="replace") if template.is_file() else ""
    for line in lines(text.replace("\\\n", " ")):
        command, *words = line.split()
        found = {path for name in patterns_of(command, words) for path in matching(files, name)}
        listed = listed | found if command.endswith(("include", "graft")) else listed - found
    return listed & files
