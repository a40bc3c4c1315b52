"""Kernels that work on minicuda's buffers."""

from array import array
from collections.abc import Iterable

from minicuda.bindings.runtime import Buffer

from ._launch import cuda_major, scale_in_place

__all__ = ["cuda_major", "scale"]


def scale(values: Iterable[float], factor: float) -> list[float]:
    """Multiply on the GPU, in single precision."""
    buffer = Buffer(array("f", values).tobytes())
    scale_in_place(buffer, factor)
    return array("f", buffer.read()).tolist()
