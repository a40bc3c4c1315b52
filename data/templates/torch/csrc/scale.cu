#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/extension.h>

__global__ void scale_kernel(const float *in, float *out, int64_t count, float factor) {
    int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = in[i] * factor;
}

torch::Tensor scale_cuda(const torch::Tensor &input, float factor) {
    constexpr int threads = 256;
    const c10::cuda::CUDAGuard guard(input.device());
    torch::Tensor output = torch::empty_like(input);
    int64_t count = input.numel();
    if (count == 0)
        return output;
    scale_kernel<<<(count + threads - 1) / threads, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
        input.data_ptr<float>(), output.data_ptr<float>(), count, factor);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return output;
}
