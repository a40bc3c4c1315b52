"""Finds the program that was installed with this package."""

from __future__ import annotations

import os
from pathlib import Path

# From site-packages to the scripts: `--target`, then Windows, then `lib/pythonX.Y/site-packages`.
_SCRIPT_FOLDERS = ("bin", "../Scripts", "../../Scripts", "../../../bin")


def find_program() -> str:
    """The path of `warpwheel`: the one installed with this package, else the one on PATH."""
    site = Path(os.path.abspath(__file__)).parents[1]
    beside = [os.path.normpath(site / folder) for folder in _SCRIPT_FOLDERS]
    # Not `shutil.which`: on Windows it looks first in the current folder, which is the project's.
    name = "warpwheel.exe" if os.name == "nt" else "warpwheel"
    paths = (os.path.join(folder, name) for folder in [*beside, *os.get_exec_path()])
    found = next((p for p in paths if os.path.isfile(p) and os.access(p, os.X_OK)), None)
    if found is None:
        raise FileNotFoundError(
            f"the `warpwheel` program is neither installed with `{site}` nor on PATH; "
            "reinstall it from its checkout or its wheel, with `pip install --force-reinstall`"
        )
    return found
