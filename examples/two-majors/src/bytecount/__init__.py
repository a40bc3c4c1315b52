"""A histogram of bytes on the GPU."""

import ctypes
import importlib
import os
from array import array
from pathlib import Path

__all__ = ["CUDA_MAJOR", "DEVICE_COUNT", "histogram"]


def _driver_major() -> int | None:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    return None if driver.cuDriverGetVersion(ctypes.byref(version)) else version.value // 1000


def _choose_major() -> int:
    """The one that the user asks for, else the newest that the driver can run."""
    built = sorted(int(folder.name[2:]) for folder in Path(__file__).parent.glob("cu[0-9]*"))
    asked, driver = os.environ.get("WARPWHEEL_SELECT_CUDA"), _driver_major()
    if asked:
        usable = [major for major in built if str(major) == asked]
    else:
        usable = [major for major in built if driver is None or major <= driver]
    if not usable:
        raise ImportError(f"bytecount was built for CUDA {built}, not for {asked or driver}")
    return usable[-1]


_native = importlib.import_module(f".cu{_choose_major()}._native", __name__)
CUDA_MAJOR: int = _native.CUDA_MAJOR
DEVICE_COUNT: int = _native.DEVICE_COUNT


def histogram(data: bytes) -> list[int]:
    """How often each of the 256 values occurs. Raises RuntimeError on a machine without a GPU."""
    return array("Q", _native.histogram(data)).tolist()
