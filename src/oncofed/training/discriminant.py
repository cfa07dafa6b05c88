"""A regularised linear discriminant from sums: class means first, then one covariance."""

from collections.abc import Callable

import numpy as np
import torch

from oncofed.models.discriminant import Discriminant
from oncofed.models.tensors import array, tensor
from oncofed.records import Array

MOST_COLUMNS = 512
_NOISE_FLOOR = 0.05  # of a feature's variance, so that no feature is trusted without limit


def fit_discriminant(
    samples: Array, sums: Array, squares: Array, scatter_of: Callable[[Array, Array], Array]
) -> Discriminant:
    """From samples by class, sums by class and feature, and squares by feature.

    `scatter_of(columns, means)` gives the summed products of departures from those means.
    """
    count, means = int(samples.sum()), sums / samples.clip(1)[:, None]
    overall = (squares / count - (sums.sum(0) / count) ** 2).clip(0)
    within = (squares - samples @ means**2).clip(0) / count + _NOISE_FLOOR * overall + 1e-6
    columns = _separating(means, within)
    means, scale = means[:, columns].astype(np.float32), within[columns] ** -0.5
    correlation = scatter_of(columns, means) / count * scale * scale[:, None]
    variances, axes = torch.linalg.eigh(tensor(correlation))
    # Far fewer directions than samples are told apart, so the result cannot span the rows.
    if (lumped := len(columns) - count // 4) > 0:
        variances[:lumped] = variances[:lumped].mean()
    variances = variances.clamp_min(0) + max(0.5 * len(columns) / count, 0.01)
    whitening = scale[:, None] * array(axes * variances.rsqrt() @ axes.T)
    # Classes count alike in the centre, or the largest would lie at it and have no direction.
    centre = means.mean(0)
    return Discriminant(
        columns=columns,
        centre=centre,
        whitening=whitening.astype(np.float32),
        means=((means - centre) @ whitening).astype(np.float32),
    )


def _separating(means: Array, within: Array) -> Array:
    """The features in which classes differ most; without classes, an even spread of them."""
    if len(means) == 1:
        return np.unique(np.linspace(0, len(within) - 1, MOST_COLUMNS).round().astype(np.int64))
    return np.sort(np.argsort(-means.var(0) / within, kind="stable")[:MOST_COLUMNS])
