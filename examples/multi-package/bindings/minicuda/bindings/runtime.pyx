# cython: freethreading_compatible = True
from minicuda.errors import CudaError


cdef extern from "cuda_runtime_api.h" nogil:
    ctypedef int cudaError_t
    enum cudaMemcpyKind:
        cudaMemcpyDefault
    int CUDART_VERSION

    const char *cudaGetErrorString(cudaError_t status)
    cudaError_t cudaGetDeviceCount(int *count)
    cudaError_t cudaMalloc(void **pointer, size_t size)
    cudaError_t cudaFree(void *pointer)
    cudaError_t cudaMemcpy(void *to, const void *source, size_t size, cudaMemcpyKind kind)


cdef int check(int status) except -1:
    if status:
        raise CudaError(status, cudaGetErrorString(<cudaError_t>status).decode())
    return 0


def runtime_major():
    return CUDART_VERSION // 1000


def device_count():
    """0 on a machine without a GPU or a driver."""
    cdef int count = 0
    return 0 if cudaGetDeviceCount(&count) else count


cdef class Buffer:
    """A copy of some bytes in device memory."""

    def __cinit__(self, bytes data not None):
        self.size = len(data)
        if self.size:
            check(cudaMalloc(&self.pointer, self.size))
            check(cudaMemcpy(self.pointer, <const char *>data, self.size, cudaMemcpyDefault))

    def __dealloc__(self):
        if self.pointer:
            cudaFree(self.pointer)

    def read(self):
        cdef bytearray data = bytearray(self.size)
        if self.size:
            check(cudaMemcpy(<char *>data, self.pointer, self.size, cudaMemcpyDefault))
        return bytes(data)
