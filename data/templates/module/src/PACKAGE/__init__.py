from array import array
from collections.abc import Iterable

from . import _core
from ._core import device

__all__ = ["device", "scale"]


def scale(values: Iterable[float], factor: float) -> list[float]:
    """Each of the values, multiplied by `factor`."""
    buffer = array("d", values)
    _core.scale(buffer, factor)
    return buffer.tolist()
