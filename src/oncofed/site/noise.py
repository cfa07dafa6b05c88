"""The Gaussian mechanism and its accounting.

An accounted operation returns sums that one patient changes by at most 1 in Euclidean length,
and spends a stated share of the budget. Gaussian releases compose exactly: their precisions add.
A patient trains or is tested, never both, so each side has the whole budget.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch

from oncofed.errors import Refusal
from oncofed.extras import require
from oncofed.models.tensors import array
from oncofed.records import Arrays
from oncofed.study.differential_privacy import Budget

_GRID = 2.0**-12


@dataclass(frozen=True)
class Spending:
    """What a site's studies spend together, and the epsilon that its budget allows."""

    epsilon: float
    delta: float
    limit: float | None

    def __str__(self) -> str:
        limit = f"its budget is {self.limit:g}" if self.limit else "it has set no budget"
        return f"epsilon {self.epsilon:.2f} at delta {self.delta:g}; {limit}"


@cache
def noise_multiplier(epsilon: float, delta: float) -> float:
    """The deviation of one release that would spend the whole budget."""
    return float(require("dp_accounting", "privacy").get_sigma_gaussian(epsilon, delta))


def site_deviation(budget: Budget, share: float, sites: int) -> float:
    """The noise is whole in the masked sum even to a site that subtracts its own part."""
    return float(
        noise_multiplier(budget.epsilon, budget.delta) / (share * max(1, sites - 1)) ** 0.5
    )


def with_noise(sums: Mapping[str, Any], deviation: float) -> Arrays:
    """From the operating system's secret randomness, never from the study's seed."""
    noisy = {}
    for name, value in sums.items():
        exact = array(value).astype(np.float64)
        bits = np.frombuffer(os.urandom(8 * exact.size), np.uint64) >> np.uint64(12)
        normal = torch.special.ndtri(torch.from_numpy((bits + 0.5) / 2.0**52)).numpy()
        # Rounding to a coarse grid removes the low bits, in which floating-point noise has gaps.
        on_grid = np.round((exact + deviation * normal.reshape(exact.shape)) / _GRID) * _GRID
        noisy[name] = np.asarray(on_grid, np.float32)
    return noisy


def spent(budgets: Iterable[Budget], delta: float) -> float:
    """The epsilon of these studies together, at this delta."""
    precision = sum(noise_multiplier(one.epsilon, one.delta) ** -2 for one in budgets)
    if not precision:
        return 0.0
    return float(require("dp_accounting", "privacy").get_epsilon_gaussian(precision**-0.5, delta))


def check_budget(limit: Budget, earlier: Iterable[Budget], study: Budget | None) -> None:
    """Refuse a study that would take a site past its own limit."""
    if study is None:
        raise Refusal("This site has a privacy budget, and so joins only studies with [privacy].")
    if (total := spent([*earlier, study], limit.delta)) > limit.epsilon * (1 + 1e-6):
        spending = Spending(total, limit.delta, limit.epsilon)
        raise Refusal(
            f"With this study the site would have spent {spending}. Lower privacy.epsilon, or "
            "withdraw from an approved study that has not begun."
        )
