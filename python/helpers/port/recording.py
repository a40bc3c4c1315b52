"""What one run of a setup.py passed to `setup()`."""

from __future__ import annotations

import configparser
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Starts any text that came from a stand-in: a path into torch or the toolkit, or an unknown value.
STAND_IN = "/warpwheel-stand-in/"
RESULT_FILE = "recording.json"

CFG_ALIASES = {"home_page": "url", "summary": "description", "classifier": "classifiers"}
CFG_LISTS = {"classifiers", "install_requires", "setup_requires", "scripts"}
CFG_COMMA_LISTS = {"keywords", "license_files", "packages", "py_modules"}


@dataclass
class Recording:
    project: Path
    copy: Path
    arguments: dict[str, Any]
    commands: list[str]  # those of `cmdclass` that the project itself defines
    variables: list[str]  # environment variables that the project's code read
    setting: str  # the torch and CUDA that the script saw; empty unless it used torch

    @classmethod
    def load(cls, work: Path, project: Path) -> Recording | None:
        if not (work / RESULT_FILE).exists():
            return None
        fields = json.loads((work / RESULT_FILE).read_text(encoding="utf-8"))
        recording = cls(project, work / "copy" / project.name, **fields)
        recording.arguments = {**read_setup_cfg(project), **recording.arguments}
        return recording

    def script(self) -> str:
        return (self.project / "setup.py").read_text(encoding="utf-8", errors="replace")

    def text(self, value: str) -> str:
        """A flag or value as the table needs it: with `{project}` for the project's folder."""
        return value.replace(os.fspath(self.copy), "{project}")

    def path(self, value: str) -> str:
        inside = (self.copy / value).is_relative_to(self.copy)
        return os.path.relpath(self.copy / value, self.copy) if inside else value

    def generated_files(self) -> list[str]:
        names = (path.relative_to(self.copy) for path in self.copy.rglob("*") if path.is_file())
        return sorted(name.as_posix() for name in names if not (self.project / name).exists())


def lines(value: str | list[str] | None) -> list[str]:
    """setuptools takes a list, or one text with an item a line."""
    items = value.splitlines() if isinstance(value, str) else value or []
    stripped = (item.partition(" #")[0].strip() for item in items)
    return [item for item in stripped if item and not item.startswith("#")]


def cfg_mapping(value: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in lines(value))
    return {key.strip(): rest.strip() for key, _, rest in pairs}


def cfg_value(project: Path, key: str, value: str) -> Any:
    if value.startswith("file:"):
        paths = (project / name.strip() for name in value.removeprefix("file:").split(","))
        value = "\n".join(path.read_text(encoding="utf-8") for path in paths if path.is_file())
    if key in ("project_urls", "package_dir"):
        return cfg_mapping(value)
    if key in CFG_COMMA_LISTS:
        return lines(value.replace(",", "\n"))
    return lines(value) if key in CFG_LISTS else value


def read_setup_cfg(project: Path) -> dict[str, Any]:
    """The arguments of `setup()` that setup.cfg supplies."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read(project / "setup.cfg", encoding="utf-8-sig")
    arguments: dict[str, Any] = {}
    for section in parser.sections():
        if section in ("metadata", "options"):
            for spelling, value in parser[section].items():
                key = spelling.lower().replace("-", "_")
                key = CFG_ALIASES.get(key, key)
                arguments[key] = cfg_value(project, key, value)
        elif section in ("options.extras_require", "options.entry_points", "options.package_data"):
            arguments[section.removeprefix("options.")] = dict(parser[section])
    if any(name.startswith("find") and ":" in name for name in arguments.get("packages", ())):
        where = parser.get("options.packages.find", "where", fallback=".")
        found = (project / where).glob("*/__init__.py")
        arguments["packages"] = sorted(path.parent.name for path in found)
    return arguments
