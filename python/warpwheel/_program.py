"""Finds the program that was installed with this package."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

# From site-packages to the scripts: `--target`, then Windows, then `lib/pythonX.Y/site-packages`.
_SCRIPT_FOLDERS = ("bin", "../Scripts", "../../Scripts", "../../../bin")


def find_program() -> str:
    """The path of `warpwheel`: the one installed with this package, else the one on PATH."""
    site = Path(os.path.abspath(__file__)).parents[1]
    beside = os.pathsep.join(os.path.normpath(site / folder) for folder in _SCRIPT_FOLDERS)
    found = shutil.which("warpwheel", path=beside) or shutil.which("warpwheel")
    if found is None:
        raise FileNotFoundError(
            f"the `warpwheel` program is neither installed with `{site}` nor on PATH; "
            "reinstall it from its checkout or its wheel, with `pip install --force-reinstall`"
        )
    return found
