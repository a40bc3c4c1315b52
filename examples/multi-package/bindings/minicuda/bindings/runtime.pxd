cdef class Buffer:
    cdef void *pointer
    cdef readonly size_t size


# Raises CudaError unless `status` is success.
cdef int check(int status) except -1
