"""Convolutions of REFINED images: each feature's value at its pixel, and 0 elsewhere.

Maps are channels-last throughout, which is the layout of the processor's fast kernels. A layer
before batch normalisation has no bias, which the normalisation would only remove.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import isqrt

import torch
from torch import Tensor, nn
from torch.nn import functional

from oncofed.models.layers import Norm
from oncofed.models.tensors import select


def side_for(features: int) -> int:
    """Of the smallest square image that holds them."""
    return isqrt(features - 1) + 1


class Convolutions(nn.Module):
    """Unpadded convolutions of one channel, each followed by batch normalisation and ReLU."""

    def __init__(
        self,
        size: tuple[int, int],
        filters: Sequence[int],
        kernel: tuple[int, int],
        stride: int,
        momentum: float,
        eps: float,
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv2d(before, after, kernel, stride, bias=False)
            for before, after in pairwise([1, *filters])
        )
        self.norms = nn.ModuleList(Norm(width, momentum=momentum, eps=eps) for width in filters)
        self.padding: list[int] = []
        self.width = [1, *filters][-1]
        for length, reach in zip(size[::-1], kernel[::-1], strict=True):
            # An image too small for the filters is padded until one output is left.
            seen, apart = 1, 1
            for _ in filters:
                seen, apart = seen + (reach - 1) * apart, apart * stride
            self.padding += [0, max(0, seen - length)]
            self.width *= max(0, length - seen) // apart + 1

    def forward(self, images: Tensor, counts: Tensor | None = None) -> Tensor:
        """From images x height x width to flat maps. An image may stand for `counts` examples."""
        x = functional.pad(images, self.padding) if any(self.padding) else images
        x = x[..., None].permute(0, 3, 1, 2)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = norm(layer(x).contiguous(memory_format=torch.channels_last), counts)
            # The last ReLU follows the flattening, so that it meets its gradient in one layout.
            x = (x.flatten(1) if norm is self.norms[-1] else x).relu_()
        return x.flatten(1)


class Arm(nn.Module):
    """One image: a sample's features, or a drug's descriptors."""

    pixels: Tensor
    """Each feature's, counted row by row."""

    def __init__(
        self,
        features: int,
        filters: Sequence[int],
        kernel: int,
        stride: int,
        momentum: float,
        eps: float,
    ) -> None:
        super().__init__()
        self.side = side_for(features)
        self.register_buffer("pixels", torch.arange(features))
        size = self.side, self.side
        self.convolutions = Convolutions(size, filters, (kernel, kernel), stride, momentum, eps)

    def forward(self, table: Tensor, rows: Tensor | None) -> Tensor:
        """A batch of pairs names the same few drugs again and again; each is convolved once."""
        if rows is None:
            return self._convolve(table)
        distinct, which, counts = rows.unique(return_inverse=True, return_counts=True)
        if 2 * len(distinct) > len(rows) and self.training:
            return self._convolve(table[rows])
        return select(self._convolve(table[distinct], counts), 0, which)

    def _convolve(self, values: Tensor, counts: Tensor | None = None) -> Tensor:
        images = values.new_zeros(len(values), self.side**2).index_copy(1, self.pixels, values)
        maps: Tensor = self.convolutions(images.view(-1, self.side, self.side), counts)
        return maps
