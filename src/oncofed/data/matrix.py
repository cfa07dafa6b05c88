"""Measurements as every reader returns them."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Matrix:
    values: NDArray[np.float32]
    """Samples x features, row-major; NaN where nothing was detected."""
    samples: list[str]
    features: list[str]
    scale: Literal["log2"] | None = None
    """`log2` where declared or known from the layout; linear values have been logged."""
    notes: dict[str, int] = field(default_factory=dict)
    """What reading dropped or merged, and how many: {"decoys dropped": 12}."""
    layout: str = "matrix"
    """What the file was recognised as."""


def merge_rows(values: NDArray[np.float32], groups: NDArray[Any]) -> NDArray[np.float32]:
    """One row for each group, numbered from 0: the mean of its observed values. -1 drops a row.

    Columns do not affect each other, so a sample's merged features do not depend on its batch.
    """
    kept = np.flatnonzero(groups >= 0)
    order = kept[np.argsort(groups[kept], kind="stable")]
    sizes = np.bincount(groups[kept])
    starts = np.cumsum(sizes) - sizes
    # Taking along the stored axis keeps the memory order, and needs no further copy.
    if values.flags.c_contiguous:
        merged = values.take(order[starts], axis=0)
    else:
        merged = values.T.take(order[starts], axis=1).T
    for group in np.flatnonzero(sizes > 1):
        rows = values[order[starts[group] : starts[group] + sizes[group]]]
        with np.errstate(invalid="ignore"):
            merged[group] = np.nansum(rows, axis=0) / (~np.isnan(rows)).sum(axis=0)
    return np.asarray(merged)
