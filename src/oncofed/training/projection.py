"""A projection onto the training samples' leading directions, learnt from sums of products.

It keeps the default recipe's rounds small: thousands of proteins become a few hundred inputs.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from oncofed.models.tensors import DEVICE, array, tensor
from oncofed.site.operations.gradients import Products, Project
from oncofed.training.consortium import Consortium

WIDTH, WIDEST_UNPROJECTED = 256, 640


@dataclass(frozen=True)
class Space:
    """Where the default recipe trains: the inputs themselves, or their projection."""

    basis: Tensor | None
    """Inputs x directions, orthonormal."""
    covariance: Tensor
    """Of the training samples in this space."""
    complete: bool
    """Whether the space holds the training samples whole."""

    @property
    def projected(self) -> bool:
        return self.basis is not None

    def whitening(self) -> Tensor:
        """A symmetric matrix that evens out the variances, short of amplifying the smallest."""
        variances, axes = torch.linalg.eigh(self.covariance.double())
        floor = 0.3 * variances.mean().clamp_min(1e-6)
        return torch.matmul(axes * (variances + floor) ** -0.5, axes.T).float()

    def unproject(self, weights: Tensor) -> Tensor:
        return weights if self.basis is None else weights @ self.basis.T


def find_space(consortium: Consortium) -> Space:
    federation, samples = consortium.federation, consortium.samples
    features, inputs = len(consortium.preparation.features), len(consortium.preparation.inputs)
    basis = None
    if features > WIDEST_UNPROJECTED:
        directions = _leading_directions(consortium, min(WIDTH, samples))
        # Covariates are few and would drown among the features, so they pass through.
        basis = torch.block_diag(directions, torch.eye(inputs - features, device=DEVICE))
        federation.tell(Project(basis=array(basis)))
    products = federation.sum(Products(projected=basis is not None))["products"]
    return Space(basis, tensor(products).float() / samples, basis is None or samples <= WIDTH)


def _leading_directions(consortium: Consortium, count: int) -> Tensor:
    """Subspace iteration. Eigenvectors are not used: rounding could turn them any way."""
    features, inputs = len(consortium.preparation.features), len(consortium.preparation.inputs)
    start = np.random.default_rng(consortium.study.seed).standard_normal((features, count), "f4")
    directions: Tensor = tensor(start) / features**0.5
    for _ in range(2):
        vectors = torch.nn.functional.pad(directions, (0, 0, 0, inputs - features))
        sums = consortium.federation.sum(Products(vectors=array(vectors)))
        # The shift keeps the columns independent when there are fewer samples than columns.
        images = tensor(sums["products"])[:features] / consortium.samples + 0.01 * directions
        images = images.double()
        factor = torch.linalg.cholesky(images.T @ images, upper=True)
        directions = (images @ torch.linalg.inv(factor)).float()
    return directions
