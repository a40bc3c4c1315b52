"""Throwaway virtual environments."""

import sys
import sysconfig
from pathlib import Path

from support.programs import run

# Where torch's libraries look for each other, relative to site-packages.
LINKED_FOR_TORCH = ("torch", "torch-*.dist-info", "nvidia", "nvidia_*.dist-info")


class Venv:
    """An empty environment. It has no pip of its own: `pip` runs the test environment's on it.

    With `torch`, it sees the test environment's packages, and torch lies in its own
    site-packages (as a link), where a module's search paths expect it. Do not install torch
    or NVIDIA's packages into such an environment: they would be written through the links.
    """

    def __init__(self, path, *, torch=False, python=sys.executable):
        self.path = Path(path)
        self.bin = self.path / "bin"
        self.python = self.bin / "python"
        run(python, "-m", "venv", "--without-pip", self.path)
        (self.site_packages,) = self.path.glob("lib/python*/site-packages")
        if torch:
            self._share_test_environment()

    def _share_test_environment(self):
        shared = Path(sysconfig.get_path("platlib"))
        for pattern in LINKED_FOR_TORCH:
            for entry in shared.glob(pattern):
                (self.site_packages / entry.name).symlink_to(entry)
        (self.site_packages / "test-environment.pth").write_text(f"{shared}\n")

    def pip(self, *arguments, **options):
        return run(sys.executable, "-m", "pip", "--python", self.python, *arguments, **options)

    def install(self, *wheels):
        """Install wheel files, without their dependencies."""
        return self.pip("install", "--no-deps", "--no-index", "--force-reinstall", *wheels)

    def run(self, code, *, env=None, **options):
        """Run Python code with no help from LD_LIBRARY_PATH, and give its stripped output."""
        env = {"LD_LIBRARY_PATH": None, **(env or {})}
        return run(self.python, "-I", "-c", code, env=env, **options).stdout.strip()
