"""Each operation of a torch-scatter wheel gives the same on the GPU as on the CPU."""

import pytest
import torch
import torch_scatter

ROWS, GROUPS = 5000, 37
DTYPES = [torch.float32, torch.float64, torch.int32, torch.int64]
REDUCTIONS = ["sum", "mean", "min", "max"]


def values(dtype, *shape):
    torch.manual_seed(0)
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=dtype)
    # Not negative: torch-scatter rounds an integer mean down on the GPU, and to zero on the CPU.
    return torch.randint(200, shape, dtype=dtype)


def sorted_index():
    return torch.randint(GROUPS, (ROWS,)).sort().values


def pointers(index):
    return torch.searchsorted(index, torch.arange(GROUPS + 1))


def assert_same(operation, source, index):
    def results(device):
        tensor = source.to(device).detach().requires_grad_(source.is_floating_point())
        output = operation(tensor, index.to(device))
        assert output.device.type == device
        grads = torch.autograd.grad(output.square().sum(), tensor) if tensor.requires_grad else ()
        return [result.cpu() for result in (output, *grads)]

    torch.testing.assert_close(results("cuda"), results("cpu"), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_scatter(dtype, reduce):
    source, index = values(dtype, ROWS, 16), torch.randint(GROUPS, (ROWS,))
    assert_same(lambda x, i: torch_scatter.scatter(x, i, dim=0, reduce=reduce), source, index)


def test_scatter_mul():
    source, index = 1 + values(torch.float64, ROWS, 16) / 100, torch.randint(GROUPS, (ROWS,))
    assert_same(lambda x, i: torch_scatter.scatter_mul(x, i, dim=0), source, index)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("features", [(), (16,)])
def test_segments(dtype, reduce, features):
    source, index = values(dtype, ROWS, *features), sorted_index()
    assert_same(lambda x, i: torch_scatter.segment_coo(x, i, reduce=reduce), source, index)
    assert_same(
        lambda x, i: torch_scatter.segment_csr(x, i, reduce=reduce), source, pointers(index)
    )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_gather(dtype):
    source, index = values(dtype, GROUPS, 16), sorted_index()
    assert_same(torch_scatter.gather_coo, source, index)
    assert_same(torch_scatter.gather_csr, source, pointers(index))
