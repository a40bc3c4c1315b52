# cython: freethreading_compatible = True
"""Uses the installed bindings as another Cython package would."""
from minicuda.bindings.runtime cimport Buffer, check


def is_allocated(Buffer buffer not None):
    return buffer.pointer != NULL


def check_status(int status):
    check(status)
