"""Linear intensities or log values: declared, and then checked against the numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# No instrument spans 2**100, so a log value is never this large.
LARGEST_LOG = 100.0
SAMPLED = 200_000


def looks_linear(values: NDArray[Any]) -> bool:
    """Whether these are intensities or counts: almost never negative, and often large.

    Z-scores and log ratios are negative about half of the time, however heavy their tails.
    """
    seen = _seen(values)
    return bool(seen.size and (seen < 0).mean() < 0.01 and (seen > LARGEST_LOG).mean() > 0.01)


def _seen(values: NDArray[Any]) -> NDArray[Any]:
    """The values that are neither missing nor zero, from evenly spaced samples."""
    some = values[:: max(1, min(values.size // SAMPLED, len(values) // 20))]
    return np.asarray(some[np.isfinite(some) & (some != 0)])
