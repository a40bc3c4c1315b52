"""Fused RMS normalisation and rotary position embedding, with gradients."""

from typing import Any

import torch

from . import _C

__all__ = ["rms_norm", "rotary"]


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
        output, inverse_rms = _C.rms_norm_forward(rows, weight, eps)
        ctx.save_for_backward(rows, weight, inverse_rms)
        return output

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return *_C.rms_norm_backward(grad, *ctx.saved_tensors), None


class _Rotary(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, heads: torch.Tensor, base: float, interleaved: bool) -> torch.Tensor:
        tables = _C.rotary_tables(heads, heads.size(1), heads.size(3), base)
        ctx.save_for_backward(*tables)
        ctx.interleaved = interleaved
        return _C.rotary_apply(heads, *tables, interleaved, inverse=False)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return _C.rotary_apply(grad, *ctx.saved_tensors, ctx.interleaved, inverse=True), None, None


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    """Normalise the last dimension of `x` by its root mean square, and scale it by `weight`."""
    return _RmsNorm.apply(x.reshape(-1, x.size(-1)), weight, eps).reshape(x.shape)


def rotary(x: torch.Tensor, base: float = 10000.0, interleaved: bool = False) -> torch.Tensor:
    """Rotate the features of a (batch, position, head, feature) tensor by their position."""
    return _Rotary.apply(x, base, interleaved)
