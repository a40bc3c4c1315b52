#include <torch/extension.h>

#include <ATen/OpMathType.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

#include "ops.h"

namespace {

constexpr int kThreads = 128;

template <typename T> using Heads = torch::PackedTensorAccessor64<T, 4, torch::RestrictPtrTraits>;
using Table = torch::PackedTensorAccessor32<float, 2, torch::RestrictPtrTraits>;

template <typename T> Heads<T> as_heads(const torch::Tensor &tensor) {
    return tensor.packed_accessor64<T, 4, torch::RestrictPtrTraits>();
}

Table as_table(const torch::Tensor &tensor) {
    return tensor.packed_accessor32<float, 2, torch::RestrictPtrTraits>();
}

// One block for each position. Angles grow large, so they are computed in double precision.
__global__ void tables_kernel(Table cosines, Table sines, double base) {
    const int position = blockIdx.x;
    const int pairs = cosines.size(1);
    for (int pair = threadIdx.x; pair < pairs; pair += kThreads) {
        const double angle = position * pow(base, -double(pair) / pairs);
        cosines[position][pair] = cos(angle);
        sines[position][pair] = sin(angle);
    }
}

// One block for each token. A pair is two neighbours, or one feature from each half of a head.
template <typename scalar_t, bool interleaved>
__global__ void rotate_kernel(const Heads<scalar_t> input, const Table cosines, const Table sines,
                              Heads<scalar_t> output, float direction) {
    using acc_t = at::opmath_type<scalar_t>;
    const int batch = blockIdx.x / input.size(1);
    const int position = blockIdx.x % input.size(1);
    const int heads = input.size(2);
    const int pairs = input.size(3) / 2;

    for (int index = threadIdx.x; index < heads * pairs; index += kThreads) {
        const int head = index / pairs;
        const int pair = index % pairs;
        const int first = interleaved ? 2 * pair : pair;
        const int second = interleaved ? 2 * pair + 1 : pair + pairs;

        const acc_t c = cosines[position][pair];
        const acc_t s = sines[position][pair] * direction;
        const acc_t x = input[batch][position][head][first];
        const acc_t y = input[batch][position][head][second];
        output[batch][position][head][first] = x * c - y * s;
        output[batch][position][head][second] = x * s + y * c;
    }
}

void check_table(const torch::Tensor &table, const torch::Tensor &input) {
    CHECK_SAME_DEVICE(table, input);
    TORCH_CHECK(table.scalar_type() == torch::kFloat32, "the tables must be float32");
    TORCH_CHECK(table.dim() == 2 && table.size(0) >= input.size(1) &&
                    2 * table.size(1) == input.size(3),
                "a table of the shape ", table.sizes(), " does not fit the input ", input.sizes());
}

} // namespace

std::tuple<torch::Tensor, torch::Tensor> rotary_tables(const torch::Tensor &like, int64_t length,
                                                       int64_t head_size, double base) {
    CHECK_CUDA(like);
    TORCH_CHECK(head_size > 0 && head_size % 2 == 0, "the head size must be even: ", head_size);
    const c10::cuda::CUDAGuard guard(like.device());

    const auto options = like.options().dtype(torch::kFloat32);
    auto cosines = torch::empty({length, head_size / 2}, options);
    auto sines = torch::empty({length, head_size / 2}, options);
    if (length > 0) {
        tables_kernel<<<length, kThreads, 0, at::cuda::getCurrentCUDAStream()>>>(
            as_table(cosines), as_table(sines), base);
        C10_CUDA_KERNEL_LAUNCH_CHECK();
    }
    return {cosines, sines};
}

torch::Tensor rotary_apply(const torch::Tensor &input, const torch::Tensor &cosines,
                           const torch::Tensor &sines, bool interleaved, bool inverse) {
    CHECK_CUDA(input);
    TORCH_CHECK(input.dim() == 4, "input must be (batch, position, head, feature)");
    check_table(cosines, input);
    check_table(sines, input);
    const c10::cuda::CUDAGuard guard(input.device());

    auto output = torch::empty_like(input);
    if (input.numel() == 0)
        return output;

    const int tokens = input.size(0) * input.size(1);
    const float direction = inverse ? -1.0f : 1.0f;
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, input.scalar_type(), "rotary", [&] {
        auto kernel = interleaved ? rotate_kernel<scalar_t, true> : rotate_kernel<scalar_t, false>;
        kernel<<<tokens, kThreads, 0, at::cuda::getCurrentCUDAStream()>>>(
            as_heads<scalar_t>(input), as_table(cosines), as_table(sines),
            as_heads<scalar_t>(output), direction);
        C10_CUDA_KERNEL_LAUNCH_CHECK();
    });
    return output;
}
