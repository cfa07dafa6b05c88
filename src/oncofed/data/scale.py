"""Linear intensities or log values: declared, and then checked against the numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oncofed.data.matrix import Matrix
from oncofed.errors import InputError

# No instrument spans 2**100, so a log value is never this large.
LARGEST_LOG = 100.0
SAMPLED = 200_000


def looks_linear(values: NDArray[Any]) -> bool:
    """Whether these are intensities or counts: almost never negative, and often large.

    Z-scores and log ratios are negative about half of the time, however heavy their tails.
    """
    seen = _seen(values)
    return bool(seen.size and (seen < 0).mean() < 0.01 and (seen > LARGEST_LOG).mean() > 0.002)


def looks_logged(values: NDArray[Any]) -> bool:
    """Whether these are log intensities: a narrow band well above zero, unlike any ratio."""
    seen = _seen(values)
    return bool(seen.size >= 20 and np.median(seen) > 8 and seen.max() < 45 and (seen % 1).any())


def to_log2(matrix: Matrix, scale: str | None, where: str) -> Matrix:
    """Check the scale against the values, and log linear ones in place. Zero is not detected."""
    values = matrix.values
    if scale is None:
        return matrix
    if scale == "log2":
        if looks_linear(values):
            raise InputError(
                f"{where} should hold log2 values, but they reach {np.nanmax(values):.3g}, like "
                'linear intensities. If they are, declare scale = "linear" (--scale linear).'
            )
        return replace(matrix, scale="log2")
    remedy = 'If they are logged, declare scale = "log2" (--scale log2).'
    if np.fmin.reduce(values, axis=None) < 0:
        row, column = np.unravel_index(np.nanargmin(values), values.shape)
        raise InputError(
            f"{where} should hold linear intensities, but '{matrix.features[column]}' is "
            f"{values[row, column]:.3g} in sample '{matrix.samples[row]}'. {remedy}"
        )
    if looks_logged(values):
        raise InputError(
            f"{where} should hold linear intensities, but none is above {np.nanmax(values):.3g}, "
            f"like log values. {remedy}"
        )
    values[values == 0] = np.nan
    return replace(matrix, values=np.log2(values, out=values), scale="log2")


def _seen(values: NDArray[Any]) -> NDArray[Any]:
    """The values that are neither missing nor zero, from evenly spaced samples."""
    some = values[:: max(1, min(values.size // SAMPLED, len(values) // 20))]
    return np.asarray(some[np.isfinite(some) & (some != 0)])
