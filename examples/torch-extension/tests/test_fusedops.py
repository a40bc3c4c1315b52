import fusedops
import pytest
import torch

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
TOLERANCES = {torch.float64: 1e-5, torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 5e-2}


def assert_matches(operation, reference, *inputs):
    """Values and gradients on the GPU must be those of the reference, in double on the CPU."""
    tolerance = TOLERANCES[inputs[0].dtype]
    on_gpu = [tensor.cuda().requires_grad_() for tensor in inputs]
    on_cpu = [tensor.double().requires_grad_() for tensor in inputs]
    actual, expected = operation(*on_gpu), reference(*on_cpu)
    grad = torch.randn_like(actual)
    actual_grads = torch.autograd.grad(actual, on_gpu, grad)
    expected_grads = torch.autograd.grad(expected, on_cpu, grad.cpu().double())
    for got, wanted in zip((actual, *actual_grads), (expected, *expected_grads), strict=True):
        torch.testing.assert_close(got.cpu().double(), wanted, rtol=tolerance, atol=tolerance)


def reference_rotary(x, interleaved):
    pairs = x.size(3) // 2
    frequencies = 10000.0 ** (-torch.arange(pairs, dtype=x.dtype) / pairs)
    angles = torch.outer(torch.arange(x.size(1), dtype=x.dtype), frequencies)[:, None]
    first, second = (x[..., 0::2], x[..., 1::2]) if interleaved else x.chunk(2, dim=-1)
    turned = torch.complex(first, second) * torch.exp(1j * angles)
    return torch.stack([turned.real, turned.imag], dim=-1 if interleaved else -2).flatten(-2)


@needs_gpu
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_rms_norm(dtype):
    assert_matches(
        fusedops.rms_norm,
        lambda x, weight: torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6),
        torch.randn(3, 7, 1000, dtype=dtype),
        torch.randn(1000, dtype=dtype),
    )


@needs_gpu
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary(dtype, interleaved):
    assert_matches(
        lambda x: fusedops.rotary(x, interleaved=interleaved),
        lambda x: reference_rotary(x, interleaved),
        torch.randn(2, 33, 5, 64, dtype=dtype),
    )


def test_cpu_tensors_are_refused():
    with pytest.raises(RuntimeError, match="input must be a CUDA tensor"):
        fusedops.rms_norm(torch.ones(2, 4), torch.ones(4))
