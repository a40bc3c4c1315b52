import pytest
import torch

from @PACKAGE@ import scale, with_cuda


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_values(device):
    if device == "cuda" and not (with_cuda and torch.cuda.is_available()):
        pytest.skip("needs a GPU, and a build with CUDA")
    values = torch.randn(30, 50, device=device).t()
    torch.testing.assert_close(scale(values, 2.5), values * 2.5)


def test_other_types_are_refused():
    with pytest.raises(RuntimeError, match="float32"):
        scale(torch.arange(3), 2)
