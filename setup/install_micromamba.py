"""Puts conda-forge's micromamba into the given folder.

Neither Debian 12 nor PyPI has a build by its makers, but PyPI has rattler, a conda client.
"""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

import rattler


async def install(folder: Path) -> None:
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=machine)
    with tempfile.TemporaryDirectory() as prefix:
        await rattler.install(packages, prefix, show_progress=False)
        shutil.copy(Path(prefix, "bin", "micromamba"), folder)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1])))
