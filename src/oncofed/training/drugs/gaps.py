"""Fill the gaps in the table of samples x drugs, from similar samples and from correlated drugs.

This is a multi-task Gaussian process, solved by conjugate gradients. A standardised response is
the sum of three parts: one that follows the kernel, one that is the sample's own but shared by
correlated drugs, and noise. No site is told a filled-in value, and none is ever scored.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oncofed.federation.interface import Federation
from oncofed.models.tensors import DEVICE, array, tensor
from oncofed.records import Array, Record
from oncofed.site.operations.responses import FILLING_PASSES, FILLING_ROUNDS, Residuals
from oncofed.training.drugs.kernel import Kernel

_EXPLAINED = 0.4  # of a response's variance, by the kernel
_MOST_FACTORS = 128


class Filled(NamedTuple):
    """Both are members x drugs x features."""

    coefficients: Tensor
    residuals: Tensor
    """The features times the errors of `coefficients`, summed over the measured responses."""


class _Search(Record):
    """The state of conjugate gradients."""

    point: Array
    remainder: Array
    direction: Array


@dataclass(frozen=True)
class _Prior:
    """Over coefficients. It is diagonal once the drugs are turned to their common factors."""

    factors: Tensor
    """Members x factors x drugs, orthonormal."""
    along: Tensor
    """Members x factors x features: the noise over the prior variance."""
    elsewhere: Tensor
    """The same, for every combination of drugs that is no factor."""

    def _scaled(self, values: Tensor, along: Tensor, elsewhere: Tensor) -> Tensor:
        return values * elsewhere + self.factors.mT @ (self.factors @ values * (along - elsewhere))

    def penalty(self, values: Tensor) -> Tensor:
        return self._scaled(values, self.along, self.elsewhere)

    def precondition(self, values: Tensor, coverage: Tensor) -> Tensor:
        """The exact inverse if gaps were spread evenly."""
        return self._scaled(values, 1 / (coverage + self.along), 1 / (coverage + self.elsewhere))


def fill_gaps(
    federation: Federation, kernel: Kernel, folds: Array, noise: Array, counts: Array, size: float
) -> Filled:
    """Each member has a row of `folds`, a `noise` and a row of `counts` of responses by drug.

    `size` is the sum of the samples' weights.
    """

    def residuals(coefficients: Tensor, of_responses: bool = True) -> Tensor:
        request = Residuals(
            coefficients=array(coefficients), folds=folds, of_responses=of_responses
        )
        return tensor(federation.sum(request)["sums"])

    coverage = tensor(counts.mean(1) / size).float().clamp_min(1e-3)[:, None, None]
    point = torch.zeros(*counts.shape, len(kernel.variances), device=DEVICE)
    errors = residuals(point)
    for _ in range(FILLING_PASSES):
        prior = _prior(point + errors, kernel, tensor(noise).float()[:, None, None], size)

        def step(state: _Search, round: int, prior: _Prior = prior) -> _Search:
            remainder, direction = tensor(state.remainder), tensor(state.direction)
            curved = prior.penalty(direction) - residuals(direction, of_responses=False)
            curvature = _dot(direction, curved).clamp_min(1e-20)
            length = _dot(remainder, direction) / curvature
            remainder = remainder - length * curved
            steepest = prior.precondition(remainder, coverage)
            return _Search(
                point=array(tensor(state.point) + length * direction),
                remainder=array(remainder),
                direction=array(_unit(steepest - _dot(steepest, curved) / curvature * direction)),
            )

        remainder = errors - prior.penalty(point)
        direction = _unit(prior.precondition(remainder, coverage))
        start = _Search(point=array(point), remainder=array(remainder), direction=array(direction))
        found = federation.rounds("Correlated drugs", start, step, FILLING_ROUNDS)
        point = tensor(found.point)
        errors = residuals(point)
    return Filled(point, errors)


def _prior(table: Tensor, kernel: Kernel, noise: Tensor, size: float) -> _Prior:
    """`table` is the responses as filled so far. Its samples are rotated, which leaves the
    correlations between drugs as they are."""
    drugs, features = table.shape[1:]
    unit = table / table.norm(dim=2, keepdim=True).clamp_min(1e-3)
    if drugs <= features:
        strengths, factors = torch.linalg.eigh(unit @ unit.mT)
    else:
        strengths, turn = torch.linalg.eigh(unit.mT @ unit)
        factors = unit @ turn / strengths.clamp_min(1e-6).sqrt()[:, None]
    strengths, factors = strengths[:, -_MOST_FACTORS:, None], factors[..., -_MOST_FACTORS:].mT
    # Up to the Marchenko-Pastur edge an eigenvalue may be noise alone.
    shared = (strengths - noise * (1 + np.sqrt(drugs / features)) ** 2).clamp_min(0)
    explained = _EXPLAINED * size * kernel.variances / kernel.variances.sum()
    own = (1 - _EXPLAINED) * min(1, size / features)
    along = noise / (explained * (shared + noise) + own * shared)
    return _Prior(factors, along, 1 / explained)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((1, 2), keepdim=True)


def _unit(direction: Tensor) -> Tensor:
    """Sums are carried in fixed point, so a direction must not shrink as the search converges."""
    return direction / direction.square().mean((1, 2), keepdim=True).sqrt().clamp_min(1e-20)
