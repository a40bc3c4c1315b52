"""The PEP 517 and PEP 660 backend. Each hook asks the `warpwheel` program, and decides nothing."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Mapping

from warpwheel._program import find_program

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "find_program",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def _ask(hook: str, settings: Mapping[str, object] | None, out_dir: str | None = None) -> list[str]:
    """Run a hook and give the lines of its answer. The program reports its own errors."""
    command = [find_program(), "hook", hook, f"--python={sys.executable}"]
    if out_dir is not None:
        command.append(f"--out-dir={out_dir}")
    for key, given in (settings or {}).items():
        values = given if isinstance(given, (list, tuple)) else [given]
        command += [f"--config-settings={key}={value}" for value in values]
    result = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if result.returncode != 0:
        raise SystemExit(result.returncode)
    return os.fsdecode(result.stdout).splitlines()


def get_requires_for_build_wheel(config_settings: Mapping[str, object] | None = None) -> list[str]:
    return _ask("requires", config_settings)


def get_requires_for_build_sdist(config_settings: Mapping[str, object] | None = None) -> list[str]:
    return []


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Mapping[str, object] | None = None
) -> str:
    return _ask("metadata", config_settings, metadata_directory)[-1]


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, object] | None = None,
    metadata_directory: str | None = None,
) -> str:
    return _ask("wheel", config_settings, wheel_directory)[-1]


def build_editable(
    wheel_directory: str,
    config_settings: Mapping[str, object] | None = None,
    metadata_directory: str | None = None,
) -> str:
    return _ask("editable", config_settings, wheel_directory)[-1]


def build_sdist(sdist_directory: str, config_settings: Mapping[str, object] | None = None) -> str:
    return _ask("sdist", config_settings, sdist_directory)[-1]


get_requires_for_build_editable = get_requires_for_build_wheel
prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel
