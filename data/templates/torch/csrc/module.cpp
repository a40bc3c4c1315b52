#include <torch/extension.h>

#ifdef WITH_CUDA
constexpr bool with_cuda = true;
torch::Tensor scale_cuda(const torch::Tensor &input, float factor);
#else
constexpr bool with_cuda = false;
#endif

static torch::Tensor scale_cpu(const torch::Tensor &input, float factor) {
    torch::Tensor output = torch::empty_like(input);
    const float *in = input.data_ptr<float>();
    float *out = output.data_ptr<float>();
    for (int64_t i = 0; i < input.numel(); i++)
        out[i] = in[i] * factor;
    return output;
}

static torch::Tensor scale(const torch::Tensor &input, float factor) {
    TORCH_CHECK(input.scalar_type() == torch::kFloat32, "expected a float32 tensor");
#ifdef WITH_CUDA
    if (input.is_cuda())
        return scale_cuda(input.contiguous(), factor);
#endif
    TORCH_CHECK(input.is_cpu(), "this build has no code for ", input.device());
    return scale_cpu(input.contiguous(), factor);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
    module.def("scale", &scale, "Multiply a float32 tensor by a factor.");
    module.attr("with_cuda") = with_cuda;
}
