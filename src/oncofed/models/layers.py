"""Layers that the published networks share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from oncofed.models.products import row_products

DropoutAfter = Literal["each", "last"]
BLOCK = 7_000_000
"""Weights. The allocator reuses the memory of so many, but takes a larger array's afresh."""


class Dense(nn.Linear):
    """Starts empty: most networks are built only to receive weights, and drawing 57 million numbers
    first would take longer than using them. `initialise` fills it as PyTorch would."""

    def reset_parameters(self) -> None:
        pass

    def forward(self, x: Tensor) -> Tensor:
        rounding = torch.is_autocast_enabled(x.device.type)
        large = x.is_cpu and self.weight.numel() > BLOCK
        if self.training and large:
            x = x.bfloat16() if rounding else x
            products: Tensor = _InBlocks.apply(x, self.weight, self._gradient)
            return products if self.bias is None else products + self.bias
        if (self.training or large) and not rounding:
            return row_products(x, self.weight, self.bias)
        return super().forward(x)

    @cached_property
    def _gradient(self) -> Tensor:
        return torch.empty_like(self.weight)

    def initialise(self, deviation: float | None = None) -> None:
        if deviation is None:
            super().reset_parameters()
        else:
            nn.init.normal_(self.weight, std=deviation)
            nn.init.constant_(self.bias, deviation)


class _InBlocks(torch.autograd.Function):
    """`x @ weight.T` in the precision of x, a block of the weights at a time. Every step's gradient
    is written to the same memory: fresh pages would cost as much as the products."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, gradient: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.gradient, ctx.rows = gradient, max(1, BLOCK // weight.shape[1])
        return torch.cat(
            [row_products(x, block.to(x.dtype)) for block in weight.split(ctx.rows)], 1
        )

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        for_x = x.new_zeros(x.shape, dtype=weight.dtype) if ctx.needs_input_grad[0] else None
        blocks = weight.split(ctx.rows), outer.split(ctx.rows, 1), ctx.gradient.split(ctx.rows)
        for block, part, for_block in zip(*blocks, strict=True):
            for_block.copy_(row_products(part.T, x.T))
            if for_x is not None:
                for_x += row_products(part.contiguous(), block.to(x.dtype).T)
        return for_x, ctx.gradient, None


class Norm(nn.Module):
    """Batch normalisation of vectors or of channels-last maps, which may each count many times."""

    mean: Tensor
    variance: Tensor
    learnt: Tensor
    """The weight of all batches so far. Dividing by it, as Adam does, leaves the moments no trace
    of their start, which at a few steps a round would spoil validation for many rounds."""

    def __init__(self, channels: int, momentum: float, eps: float) -> None:
        super().__init__()
        self.momentum, self.eps = momentum, eps
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("variance", torch.ones(channels))
        self.register_buffer("learnt", torch.zeros(1))

    def forward(self, x: Tensor, counts: Tensor | None = None) -> Tensor:
        # A last batch of one example has no variance of its own.
        learning = self.training and x.numel() > len(self.mean)
        momentum = self.momentum
        if learning:
            self.learnt += momentum * (1 - self.learnt)
            momentum = min(1, momentum / float(self.learnt))
        if learning and counts is not None:
            return self._counting(x, counts, momentum)
        return functional.batch_norm(
            x, self.mean, self.variance, self.weight, self.bias, learning, momentum, self.eps
        )

    def _counting(self, x: Tensor, counts: Tensor, momentum: float) -> Tensor:
        maps = x.permute(0, 2, 3, 1)
        channels, places = len(self.mean), maps.shape[1] * maps.shape[2]
        values, total = maps.flatten(1).float(), int(counts.sum()) * places
        with torch.autocast(x.device.type, enabled=False):
            share = counts / total
            mean = (share @ values).view(places, channels).sum(0)
            centred = values - mean.repeat(places)
            variance = (share @ (centred * centred)).view(places, channels).sum(0)
        self.mean.lerp_(mean.detach(), momentum)
        self.variance.lerp_(variance.detach() * total / (total - 1), momentum)
        gain = self.weight * (variance + self.eps).rsqrt()
        scaled = torch.addcmul(self.bias.repeat(places), centred, gain.repeat(places))
        return scaled.to(x.dtype).view(maps.shape).permute(0, 3, 1, 2)


def dropout_rates(hidden: Sequence[int], rate: float, after: DropoutAfter) -> list[float]:
    return [rate if after == "each" or at == len(hidden) - 1 else 0 for at in range(len(hidden))]
