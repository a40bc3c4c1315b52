#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/matmul.h>

#include <cstdint>
#include <cstdio>
#include <exception>

// An exception must not cross into Rust, so failure is a return value.
extern "C" bool shim_matmul(const float *left, const float *right, float *out, int64_t size) {
    try {
        auto matrix = [size](const float *data) {
            return at::from_blob(const_cast<float *>(data), {size, size});
        };
        matrix(out).copy_(at::matmul(matrix(left), matrix(right)));
        return true;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "%s\n", error.what());
        return false;
    }
}

// True only if `libtorch_cuda` was loaded, whether or not there is a GPU.
extern "C" bool shim_has_cuda_kernels() {
    return at::detail::getCUDAHooks().hasCUDART();
}
