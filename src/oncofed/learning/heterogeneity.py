"""Do sites differ more than a random partition of their patients would make them?

The statistic is the share of variance that lies between sites, as in PERMANOVA. No patient can be
permuted across sites, but the statistic's mean and variance over all permutations follow from sums
(Kazi-Aoual et al. 1995), and a beta distribution with those moments gives the p-value.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincc, betaincinv

from oncofed.records import Arrays, Record


class Difference(Record):
    """Shares of the variance."""

    between_sites: float
    by_chance: float
    """The mean over random partitions into sites of the same sizes."""
    by_chance_at_most: float
    """In 95% of those partitions."""
    p_value: float


def totals(z: NDArray[Any]) -> Arrays:
    """A site's first sums; z has a row for each patient."""
    return {"count": np.array(len(z)), "sum": z.sum(0)}


def spreads(z: NDArray[Any], centre: NDArray[Any]) -> Arrays:
    """A site's second sums, about the consortium's mean. Its own mean is not among them."""
    z, count = z - centre, max(1, len(z))
    return {
        "between": np.array(np.square(z.sum(0)).sum() / count),
        "scatter": z.T @ z,
        "fourth": np.array(np.square(np.square(z).sum(1)).sum()),
        "sites": np.array(int(len(z) > 0)),
        "inverse size": np.array((len(z) > 0) / count),
    }


def compare(sums: Arrays) -> Difference | None:
    """From both kinds of sums. None if there is no variance, or too few sites or patients."""
    n, sites, total = float(sums["count"]), float(sums["sites"]), float(sums["scatter"].trace())
    if sites < 2 or n < sites + 3 or total < 1e-9 * n:
        return None
    # The statistic is tr(G H): G holds the patients' products, scaled to a trace of 1, and H
    # projects onto the sites' means. Each enters by its trace, its square's, and its diagonal.
    g = 1, np.square(sums["scatter"]).sum() / total**2, sums["fourth"] / total**2
    h = sites - 1, sites - 1, sums["inverse size"] - (2 * sites - 1) / n
    shape = np.prod([(n - 1) * square - trace**2 for trace, square, _ in (g, h)])
    tails = np.prod(
        [n * (n + 1) * own - (n - 1) * (trace**2 + 2 * square) for trace, square, own in (g, h)]
    )
    mean = (sites - 1) / (n - 1)
    variance = (2 * shape / (n - 1) + tails / (n * (n - 3))) / ((n + 1) * (n - 1) * (n - 2))
    if variance < 1e-9 * mean**2:  # every partition gives the same share
        return None
    size, share = mean * (1 - mean) / variance - 1, min(1.0, float(sums["between"]) / total)
    beta = mean * size, (1 - mean) * size
    return Difference(
        between_sites=share,
        by_chance=mean,
        by_chance_at_most=float(betaincinv(*beta, 0.95)),
        p_value=float(betaincc(*beta, share)),
    )
