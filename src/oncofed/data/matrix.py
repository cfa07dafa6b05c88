"""Measurements as every reader returns them."""

from dataclasses import dataclass, field
from typing import Literal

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
