"""The default model of listed drugs: one score a drug, linear in the sample's features and in
products of its leading directions. A table by scale and drug turns the score into outputs."""

import torch
from torch import Tensor, nn

from oncofed.models.inputs import Inputs
from oncofed.models.noise import Noise
from oncofed.models.products import row_products


def interactions(samples: Tensor, coordinates: Tensor, pairs: Tensor) -> Tensor:
    """Terms of a quadratic kernel, over the sample's length so that they grow only linearly."""
    first, second = pairs
    length = (samples.square().sum(1, keepdim=True) + 1).sqrt()
    scaled = (coordinates / length).index_select(1, first) * torch.where(first == second, 1, 2**0.5)
    return scaled * coordinates.index_select(1, second)


class Multitask(nn.Module):
    pairs: Tensor

    def __init__(
        self, inputs: int, directions: int, pairs: int, scales: int, drugs: int, outputs: int
    ) -> None:
        super().__init__()
        self.linear = nn.Parameter(torch.empty(drugs, inputs))
        self.directions = nn.Parameter(torch.empty(directions, inputs))
        self.register_buffer("pairs", torch.empty(2, pairs, dtype=torch.int64))
        self.quadratic = nn.Parameter(torch.empty(drugs, pairs))
        self.bias = nn.Parameter(torch.empty(scales, drugs, outputs))
        self.slope = nn.Parameter(torch.empty(scales, drugs, outputs))

    def forward(self, inputs: Inputs, noise: Noise | None = None) -> Tensor:
        x, cell = inputs.samples, (inputs.scales, inputs.drugs)
        terms = interactions(x, row_products(x, self.directions), self.pairs)
        scores = row_products(x, self.linear) + row_products(terms, self.quadratic)
        return self.bias[cell] + self.slope[cell] * scores[inputs.rows, inputs.drugs, None]


NETWORK = Multitask
