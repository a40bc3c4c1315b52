#pragma once

#include <torch/extension.h>

#include <tuple>

#define CHECK_CUDA(x) TORCH_CHECK((x).is_cuda(), #x " must be a CUDA tensor")
#define CHECK_SAME_DEVICE(x, y) \
    TORCH_CHECK((x).device() == (y).device(), #x " and " #y " must be on the same device")

// Gives the normalised rows, and each row's inverse RMS for the backward pass.
std::tuple<torch::Tensor, torch::Tensor> rms_norm_forward(const torch::Tensor &input,
                                                          const torch::Tensor &weight, double eps);
// Gives the gradients of the input and of the weight.
std::tuple<torch::Tensor, torch::Tensor> rms_norm_backward(const torch::Tensor &grad_output,
                                                           const torch::Tensor &input,
                                                           const torch::Tensor &weight,
                                                           const torch::Tensor &inverse_rms);

// Gives the cosines and sines for positions 0 to length - 1, on the device of `like`.
std::tuple<torch::Tensor, torch::Tensor> rotary_tables(const torch::Tensor &like, int64_t length,
                                                       int64_t head_size, double base);
// Rotates a (batch, position, head, feature) tensor, or with `inverse` rotates it back.
torch::Tensor rotary_apply(const torch::Tensor &input, const torch::Tensor &cosines,
                           const torch::Tensor &sines, bool interleaved, bool inverse);
