"""A forest's leaves, fitted with its network frozen. Each update needs only three sums a leaf."""

import torch
from torch import Tensor

from oncofed.learning.examples import Examples
from oncofed.models.networks.refined_drf import RefinedForest

# Responses are standardised. A leaf of one response must not collapse onto it.
LEAST_VARIANCE, LEAST_WEIGHT = 1e-4, 1e-3


@torch.no_grad()
def log_reach(forest: RefinedForest, examples: Examples) -> Tensor:
    """Examples x trees x leaves, of a forest in evaluation mode."""
    reach = forest.mean.new_empty(len(examples), *forest.mean.shape)
    positions = torch.arange(len(examples), device=reach.device)
    for part in positions.split(forest.examples_at_once) if len(examples) else ():
        reach[part] = forest.log_reach(examples.inputs.take(part))
    return reach


def leaf_sums(reach: Tensor, y: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """The sums of zeta, zeta y and zeta y^2, where zeta is a leaf's share in explaining y."""
    powers = torch.stack([torch.ones_like(y), y, y * y], dim=1)
    # The log of a normal density, as a polynomial in y.
    density = torch.stack(
        [-(mean**2) / variance - variance.log(), 2 * mean / variance, -1 / variance]
    )
    joint = torch.addmm(reach.flatten(1), powers, density.flatten(1), alpha=0.5)
    zeta = joint.view(reach.shape).softmax(2)
    return (powers.T @ zeta.flatten(1)).view(3, *mean.shape).double()


def refitted(sums: Tensor, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """A leaf that explains next to nothing keeps its values."""
    weight, first, second = sums
    used, centre = weight > LEAST_WEIGHT, first / weight
    spread = (second / weight - centre**2).clamp_min(LEAST_VARIANCE)
    return centre.float().where(used, mean), spread.float().where(used, variance)


def refit(forest: RefinedForest, reach: Tensor, y: Tensor, iterations: int) -> None:
    """On one site's examples."""
    for _ in range(iterations):
        sums = leaf_sums(reach, y, forest.mean, forest.variance)
        mean, variance = refitted(sums, forest.mean, forest.variance)
        forest.mean.copy_(mean)
        forest.variance.copy_(variance)
