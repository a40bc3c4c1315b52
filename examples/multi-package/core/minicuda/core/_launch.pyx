# cython: freethreading_compatible = True
from minicuda.bindings.runtime cimport Buffer, check


cdef extern from "kernels.h" nogil:
    int kernels_cuda_major()
    int kernels_scale(float *values, size_t count, float factor)


def cuda_major():
    """The CUDA that these kernels were compiled with."""
    return kernels_cuda_major()


def scale_in_place(Buffer buffer not None, float factor):
    check(kernels_scale(<float *>buffer.pointer, buffer.size // sizeof(float), factor))
