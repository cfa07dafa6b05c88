"""Large matrix products, through oneDNN on the CPU.

PyTorch sends float32 products to MKL, which on AMD processors runs at half of oneDNN's speed.
"""

from typing import Any

import torch
from torch import Tensor

_WORTHWHILE = 5e6  # multiplications; oneDNN first compiles a kernel for each new shape


def row_products(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """`a @ b.T + bias`."""
    large = a.numel() * len(b) >= _WORTHWHILE
    if large and a.is_cpu and a.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        result: Tensor = _RowProducts.apply(a, b, bias)
        return result
    return torch.nn.functional.linear(a, b, bias)


class _RowProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, bias: Tensor | None) -> Any:
        ctx.save_for_backward(a, b)
        # With any other strides oneDNN falls back on a kernel a thousand times slower.
        b = b if b.T.is_contiguous() else b.contiguous()
        return torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (a, b), (for_a, for_b, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            row_products(gradient, b.T) if for_a else None,
            row_products(gradient.T, a.T) if for_b else None,
            gradient.sum(0) if for_bias else None,
        )
