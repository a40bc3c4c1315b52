"""What one run of a setup.py passed to `setup()`."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Starts any text that came from a stand-in: a path into torch or the toolkit, or an unknown value.
STAND_IN = "/warpwheel-stand-in/"
RESULT_FILE = "recording.json"
PYPROJECT_FILE = "pyproject.json"


@dataclass
class Recording:
    project: Path
    copy: Path
    pyproject: dict[str, Any]
    arguments: dict[str, Any]  # with those from setup.cfg and pyproject.toml
    commands: list[str]  # those of `cmdclass` that the project itself defines
    variables: list[str]  # environment variables that the project's code read
    assigned: list[str]  # and those that it set
    setting: str  # the torch and CUDA that the script saw; empty unless it used torch

    @classmethod
    def load(cls, work: Path, project: Path) -> Recording | None:
        if not (work / RESULT_FILE).exists():
            return None
        fields = json.loads((work / RESULT_FILE).read_text(encoding="utf-8"))
        return cls(project, work / "copy" / project.name, **fields)

    def script(self) -> str:
        path = self.project / "setup.py"
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    def text(self, value: str) -> str:
        """A flag or value as the table needs it: with `{project}` for the project's folder."""
        return value.replace(os.fspath(self.copy), "{project}")

    def path(self, value: str) -> str:
        inside = (self.copy / value).is_relative_to(self.copy)
        return os.path.relpath(self.copy / value, self.copy) if inside else value

    def files_of_copy(self) -> set[Path]:
        return {path.relative_to(self.copy) for path in self.copy.rglob("*") if path.is_file()}

    def files(self) -> set[Path]:
        return {name for name in self.files_of_copy() if (self.project / name).exists()}

    def generated_files(self) -> list[str]:
        return sorted(name.as_posix() for name in self.files_of_copy() - self.files())


def lines(value: str | list[str] | None) -> list[str]:
    """setuptools takes a list, or one text with an item a line."""
    items = value.splitlines() if isinstance(value, str) else value or []
    stripped = (item.partition(" #")[0].strip() for item in items)
    return [item for item in stripped if item and not item.startswith("#")]
