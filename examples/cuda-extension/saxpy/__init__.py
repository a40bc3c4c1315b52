"""a * x + y on the GPU."""

from array import array
from collections.abc import Iterable

from ._core import device_count, saxpy_in_place

__all__ = ["device_count", "saxpy"]


def saxpy(a: float, x: Iterable[float], y: Iterable[float]) -> list[float]:
    """Compute in single precision. Raises RuntimeError on a machine without a GPU."""
    result = array("f", y)
    saxpy_in_place(a, array("f", x), result)
    return result.tolist()
