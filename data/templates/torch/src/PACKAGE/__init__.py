import torch  # noqa: F401 (loads the libraries that the extension needs)

from ._C import scale, with_cuda

__all__ = ["scale", "with_cuda"]
