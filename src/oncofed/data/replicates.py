"""Repeated runs of one sample: how well they agree, and their merging."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MIN_SHARED = 3


def correlations(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """Pearson's r between each row of `first` and each of `second`, over the features both have."""

    def parts(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        seen = ~np.isnan(values)
        level = np.nansum(values, axis=1, keepdims=True) / np.maximum(1, seen.sum(1, keepdims=True))
        # Centring first keeps single precision enough.
        return np.where(seen, values - level, 0).astype(np.float32), seen.astype(np.float32)

    (x, has_x), (y, has_y) = parts(first), parts(second)
    count = (has_x @ has_y.T).astype(np.float64)
    sum_x, sum_y = (x @ has_y.T).astype(np.float64), (has_x @ y.T).astype(np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        spread_x = (x * x) @ has_y.T - sum_x**2 / count
        spread_y = has_x @ (y * y).T - sum_y**2 / count
        r = (x @ y.T - sum_x * sum_y / count) / np.sqrt(spread_x * spread_y)
    return np.where((count >= MIN_SHARED) & np.isfinite(r), r.clip(-1, 1), np.nan)


def among_replicates(
    values: NDArray[Any], groups: NDArray[Any]
) -> Iterator[tuple[NDArray[Any], NDArray[np.float64]]]:
    """For each sample with several runs: their rows, and their correlations off the diagonal."""
    for rows in pd.Series(groups).groupby(groups).indices.values():
        if len(rows) > 1:
            r = correlations(values[rows], values[rows])
            np.fill_diagonal(r, np.nan)
            yield rows, r


def agreeing(values: NDArray[Any], groups: NDArray[Any], threshold: float) -> NDArray[np.bool_]:
    """Runs that correlate above the threshold with another run of their sample, or have none."""
    keep = np.ones(len(values), bool)
    for rows, r in among_replicates(values, groups):
        keep[rows] = (r > threshold).any(axis=1)
    return keep
