"""A causal-conv1d wheel's kernels agree with the plain PyTorch reference that it ships."""

import pytest
import torch
from causal_conv1d import causal_conv1d_interface as conv

TOLERANCES = {torch.float32: 1e-3, torch.float16: 2e-2, torch.bfloat16: 1e-1}
BATCH, CHANNELS, LENGTH = 2, 64, 151


@pytest.fixture(autouse=True)
def exact_reference(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "enabled", False)  # cuDNN would round to TF32
    torch.manual_seed(0)


def random(*shape, dtype=torch.float32):
    return torch.randn(shape, device="cuda", dtype=dtype)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("width", [2, 3, 4])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("activation", [None, "silu"])
def test_forward_and_backward(dtype, width, channels_last, activation):
    x = random(BATCH, LENGTH, CHANNELS, dtype=dtype).transpose(1, 2)
    inputs = [x if channels_last else x.contiguous(), random(CHANNELS, width), random(CHANNELS)]
    grad = random(BATCH, CHANNELS, LENGTH, dtype=dtype)

    def results(function):
        leaves = [tensor.detach().requires_grad_() for tensor in inputs]
        output = function(*leaves, activation=activation)
        return output, *torch.autograd.grad(output, leaves, grad)

    actual, expected = results(conv.causal_conv1d_fn), results(conv.causal_conv1d_ref)
    torch.testing.assert_close(actual, expected, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_update(dtype):
    x, state = random(BATCH, CHANNELS, dtype=dtype), random(BATCH, CHANNELS, 3, dtype=dtype)
    weight, bias = random(CHANNELS, 4), random(CHANNELS)

    def results(function):
        own_state = state.clone()
        return function(x, own_state, weight, bias, activation="silu"), own_state

    actual, expected = results(conv.causal_conv1d_update), results(conv.causal_conv1d_update_ref)
    torch.testing.assert_close(actual, expected, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])
