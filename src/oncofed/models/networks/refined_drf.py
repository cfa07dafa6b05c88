"""A deep regression forest (Shen et al. 2018) whose splits are a REFINED CNN's outputs."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from oncofed.models.inputs import Inputs
from oncofed.models.networks.refined_cnn import RefinedCnn


class RefinedForest(RefinedCnn):
    eps = 1e-5
    splits: Tensor
    """Trees x splits, breadth first: the network output that decides each."""
    mean: Tensor
    variance: Tensor
    """Trees x leaves, like `mean`."""
    paths: Tensor

    def __init__(self, trees: int, depth: int, routing: int, outputs: int, **cnn: Any) -> None:
        super().__init__(outputs=routing, **cnn)
        self.routing, leaves = routing, 2**depth
        self.register_buffer("splits", torch.zeros(trees, leaves - 1, dtype=torch.int64))
        # Identical leaves, as published, would leave the first epoch without a gradient.
        quantiles = torch.special.ndtri((torch.arange(leaves) + 0.5) / leaves)
        self.register_buffer("mean", quantiles.repeat(trees, 1))
        self.register_buffer("variance", torch.ones(trees, leaves))
        self.register_buffer("paths", _paths(depth), persistent=False)

    def initialise(self) -> None:
        super().initialise()
        for splits in self.splits:
            splits.copy_(torch.randperm(self.routing)[: len(splits)])

    def log_reach(self, inputs: Inputs) -> Tensor:
        """Examples x trees x leaves: the log of the chance of reaching each leaf."""
        z = super().forward(inputs).float()
        with torch.autocast(z.device.type, enabled=False):
            turns = functional.logsigmoid(torch.stack([z, -z], dim=1))[..., self.splits]
            return turns.transpose(1, 2).flatten(2) @ self.paths

    def forward(self, inputs: Inputs, noise: None = None) -> Tensor:
        return (self.log_reach(inputs).exp() * self.mean).sum(2).mean(1, keepdim=True)


def _paths(depth: int) -> Tensor:
    """Turns x leaves: whether the way to a leaf goes left at each split, then whether right."""
    leaves = torch.arange(2**depth)
    paths = torch.zeros(2, len(leaves) - 1, len(leaves))
    for level in range(depth):
        split = 2**level - 1 + (leaves >> (depth - level))
        paths[(leaves >> (depth - level - 1)) & 1, split, leaves] = 1
    return paths.flatten(0, 1)


NETWORK = RefinedForest
