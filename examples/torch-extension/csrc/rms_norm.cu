#include <torch/extension.h>

#include <ATen/OpMathType.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

#include "ops.h"

namespace {

constexpr int kThreads = 256;
constexpr int kWarp = 32;

template <typename T> using Vector = torch::PackedTensorAccessor32<T, 1, torch::RestrictPtrTraits>;
template <typename T> using Matrix = torch::PackedTensorAccessor32<T, 2, torch::RestrictPtrTraits>;

template <typename T> Vector<T> as_vector(const torch::Tensor &tensor) {
    return tensor.packed_accessor32<T, 1, torch::RestrictPtrTraits>();
}

template <typename T> Matrix<T> as_matrix(const torch::Tensor &tensor) {
    return tensor.packed_accessor32<T, 2, torch::RestrictPtrTraits>();
}

// Every thread of the block gets the sum.
template <typename T> __device__ T block_sum(T value) {
    __shared__ T partial[kThreads / kWarp];
    for (int offset = kWarp / 2; offset > 0; offset /= 2)
        value += __shfl_down_sync(0xffffffff, value, offset);
    if (threadIdx.x % kWarp == 0)
        partial[threadIdx.x / kWarp] = value;
    __syncthreads();

    T total = 0;
    for (int warp = 0; warp < kThreads / kWarp; warp++)
        total += partial[warp];
    return total;
}

// One block for each row.
template <typename scalar_t, typename acc_t>
__global__ void forward_kernel(const Matrix<scalar_t> input, const Vector<scalar_t> weight,
                               Matrix<scalar_t> output, Vector<acc_t> inverse_rms, acc_t eps) {
    const int row = blockIdx.x;
    const int columns = input.size(1);

    acc_t squares = 0;
    for (int column = threadIdx.x; column < columns; column += kThreads) {
        const acc_t x = input[row][column];
        squares += x * x;
    }
    const acc_t scale = rsqrt(block_sum(squares) / columns + eps);
    if (threadIdx.x == 0)
        inverse_rms[row] = scale;

    for (int column = threadIdx.x; column < columns; column += kThreads)
        output[row][column] = acc_t(input[row][column]) * scale * acc_t(weight[column]);
}

// One block for each row.
template <typename scalar_t, typename acc_t>
__global__ void input_grad_kernel(const Matrix<scalar_t> grad_output, const Matrix<scalar_t> input,
                                  const Vector<scalar_t> weight, const Vector<acc_t> inverse_rms,
                                  Matrix<scalar_t> grad_input) {
    const int row = blockIdx.x;
    const int columns = input.size(1);
    const acc_t scale = inverse_rms[row];

    acc_t dot = 0;
    for (int column = threadIdx.x; column < columns; column += kThreads)
        dot += acc_t(grad_output[row][column]) * acc_t(weight[column]) * acc_t(input[row][column]);
    const acc_t correction = block_sum(dot) * scale * scale / columns;

    for (int column = threadIdx.x; column < columns; column += kThreads) {
        const acc_t direct = acc_t(grad_output[row][column]) * acc_t(weight[column]);
        grad_input[row][column] = scale * (direct - acc_t(input[row][column]) * correction);
    }
}

// One thread for each column, so the sum needs no atomics and is the same on every run.
template <typename scalar_t, typename acc_t>
__global__ void weight_grad_kernel(const Matrix<scalar_t> grad_output, const Matrix<scalar_t> input,
                                   const Vector<acc_t> inverse_rms, Vector<scalar_t> grad_weight) {
    const int column = blockIdx.x * kThreads + threadIdx.x;
    if (column >= input.size(1))
        return;
    acc_t sum = 0;
    for (int row = 0; row < input.size(0); row++)
        sum += acc_t(grad_output[row][column]) * acc_t(input[row][column]) * inverse_rms[row];
    grad_weight[column] = sum;
}

void check_rows(const torch::Tensor &input, const torch::Tensor &weight) {
    CHECK_CUDA(input);
    CHECK_SAME_DEVICE(input, weight);
    TORCH_CHECK(input.dim() == 2, "input must have 2 dimensions, not ", input.dim());
    TORCH_CHECK(weight.dim() == 1 && weight.size(0) == input.size(1), "weight has the shape ",
                weight.sizes(), ", but the rows have ", input.size(1), " columns");
    TORCH_CHECK(weight.scalar_type() == input.scalar_type(), "input and weight differ in type");
}

} // namespace

std::tuple<torch::Tensor, torch::Tensor> rms_norm_forward(const torch::Tensor &input,
                                                          const torch::Tensor &weight, double eps) {
    check_rows(input, weight);
    const c10::cuda::CUDAGuard guard(input.device());
    const auto stream = at::cuda::getCurrentCUDAStream();

    auto output = torch::empty_like(input);
    auto inverse_rms =
        torch::empty({input.size(0)}, input.options().dtype(at::toOpMathType(input.scalar_type())));
    if (input.numel() == 0)
        return {output, inverse_rms};

    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, input.scalar_type(), "rms_norm", [&] {
        using acc_t = at::opmath_type<scalar_t>;
        forward_kernel<scalar_t, acc_t><<<input.size(0), kThreads, 0, stream>>>(
            as_matrix<scalar_t>(input), as_vector<scalar_t>(weight), as_matrix<scalar_t>(output),
            as_vector<acc_t>(inverse_rms), eps);
        C10_CUDA_KERNEL_LAUNCH_CHECK();
    });
    return {output, inverse_rms};
}

std::tuple<torch::Tensor, torch::Tensor> rms_norm_backward(const torch::Tensor &grad_output,
                                                           const torch::Tensor &input,
                                                           const torch::Tensor &weight,
                                                           const torch::Tensor &inverse_rms) {
    check_rows(input, weight);
    CHECK_SAME_DEVICE(input, grad_output);
    CHECK_SAME_DEVICE(input, inverse_rms);
    TORCH_CHECK(grad_output.sizes() == input.sizes(), "grad_output and input differ in shape");
    TORCH_CHECK(inverse_rms.numel() == input.size(0), "inverse_rms needs one value for each row");
    const c10::cuda::CUDAGuard guard(input.device());
    const auto stream = at::cuda::getCurrentCUDAStream();

    auto grad_input = torch::empty_like(input);
    auto grad_weight = torch::zeros_like(weight);
    if (input.numel() == 0)
        return {grad_input, grad_weight};

    const int column_blocks = (input.size(1) + kThreads - 1) / kThreads;
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, input.scalar_type(), "rms_grad", [&] {
        using acc_t = at::opmath_type<scalar_t>;
        input_grad_kernel<scalar_t, acc_t><<<input.size(0), kThreads, 0, stream>>>(
            as_matrix<scalar_t>(grad_output), as_matrix<scalar_t>(input),
            as_vector<scalar_t>(weight), as_vector<acc_t>(inverse_rms),
            as_matrix<scalar_t>(grad_input));
        C10_CUDA_KERNEL_LAUNCH_CHECK();
        weight_grad_kernel<scalar_t, acc_t><<<column_blocks, kThreads, 0, stream>>>(
            as_matrix<scalar_t>(grad_output), as_matrix<scalar_t>(input),
            as_vector<acc_t>(inverse_rms), as_vector<scalar_t>(grad_weight));
        C10_CUDA_KERNEL_LAUNCH_CHECK();
    });
    return {grad_input, grad_weight};
}
