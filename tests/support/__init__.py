"""Helpers for the end-to-end tests. The fixtures built on them are in conftest.py."""

from support.environments import Venv
from support.files import ROOT, copy_example, only_wheel, wheel_names, write_files
from support.programs import cuobjdump, find_program, gpu_images, run, warpwheel_program

__all__ = [
    "ROOT",
    "Venv",
    "copy_example",
    "cuobjdump",
    "find_program",
    "gpu_images",
    "only_wheel",
    "run",
    "warpwheel_program",
    "wheel_names",
    "write_files",
]
