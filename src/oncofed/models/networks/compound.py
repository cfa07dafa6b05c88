"""The default model of compounds that are known only by their descriptors.

A response is the sum of three parts: the compound's potency, from one hidden layer; the sample's
general sensitivity; and a few products of the two sides' factors. Several members are averaged.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from oncofed.models.inputs import Inputs
from oncofed.models.noise import Noise
from oncofed.models.products import row_products
from oncofed.models.tensors import select

PARTS = 3


class Compound(nn.Module):
    shares: Tensor

    def __init__(
        self, inputs: int, descriptors: int, members: int, units: int, factors: int, linear: bool
    ) -> None:
        super().__init__()
        self.linear = linear
        self.hidden = nn.Parameter(torch.empty(descriptors, members * units))
        self.hidden_bias = nn.Parameter(torch.empty(members * units))
        self.head = nn.Parameter(torch.empty(members, units, 1 + factors))
        self.head_bias = nn.Parameter(torch.empty(members, 1, 1 + factors))
        self.sample = nn.Parameter(torch.empty(members, inputs, 1 + factors))
        self.register_buffer("shares", torch.empty(members, PARTS))

    @torch.no_grad()
    def initialise(self) -> None:
        self.hidden.normal_(std=0.05)
        self.head.normal_(std=0.3 / self.head.shape[1] ** 0.5)
        for weights in (self.hidden_bias, self.head_bias, self.sample, self.shares):
            weights.zero_()

    def parts(
        self, sums: Tensor, inputs: Inputs, noise: Noise | None = None, dropout: float = 0
    ) -> Tensor:
        """Members x examples x `PARTS`, given the compounds' descriptors times `hidden`."""
        # A smooth activation: at ReLU's kink, rounding would make partitions drift apart.
        units = sums + self.hidden_bias
        units = units if self.linear else functional.gelu(units)
        units = noise.dropout(units, dropout, 1) if noise else units
        factors = units @ torch.block_diag(*self.head)
        compound = factors.unflatten(1, (len(self.head), -1)).transpose(0, 1) + self.head_bias
        assert inputs.rows is not None and inputs.drugs is not None
        compound = select(compound, 1, inputs.drugs)
        sample = select(inputs.samples @ self.sample, 1, inputs.rows)
        products = (compound[..., 1:] * sample[..., 1:]).sum(-1)
        return torch.stack([compound[..., 0], sample[..., 0], products], dim=-1)

    def forward(self, inputs: Inputs, noise: Noise | None = None) -> Tensor:
        assert inputs.descriptors is not None
        parts = self.parts(row_products(inputs.descriptors, self.hidden.T), inputs)
        return (parts * self.shares[:, None]).sum((0, 2))[:, None]


NETWORK = Compound
