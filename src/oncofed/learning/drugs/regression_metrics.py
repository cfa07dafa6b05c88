"""NRMSE and Pearson's r, from sums by group.

NRMSE is the root of the squared error over the squared deviation from the scored set's mean.
"""

from typing import Any, NamedTuple

import numpy as np

from oncofed.records import Numbers


def sums(truth: Numbers, prediction: Numbers, group: Numbers, groups: int) -> Numbers:
    """Six sums x groups."""
    terms = np.ones_like(truth), truth, prediction, truth**2, prediction**2, truth * prediction
    return np.array([np.bincount(group, term, groups) for term in terms], float)


class Agreement(NamedTuple):
    """By group. Predictions that are all equal rank nothing, so their r is 0."""

    nrmse: Numbers
    pearson: Numbers
    means: Numbers
    lengths: Numbers
    """Of the centred truth and the centred predictions."""

    @classmethod
    def of(cls, sums: Numbers) -> Agreement:
        count, totals, squares, products = sums[0], sums[1:3], sums[3:5], sums[5]
        means = totals / count.clip(1)
        centred = squares - means * totals
        lengths = np.sqrt(
            np.where(centred > 1e-10 * (squares + count), centred, [[np.nan], [np.inf]])
        )
        nrmse = np.sqrt((squares.sum(0) - 2 * products).clip(0)) / lengths[0]
        pearson = (products - means[0] * totals[1]) / lengths.prod(0)
        return cls(nrmse, pearson.clip(-1, 1), means, lengths)

    def influence(self, truth: Numbers, prediction: Numbers, group: Numbers) -> tuple[Any, Any]:
        """Each example's first-order effect on its own group's NRMSE, and on its r."""
        a, b = (np.stack([truth, prediction]) - self.means[:, group]) / self.lengths[:, group]
        nrmse, error = self.nrmse[group], (prediction - truth) / self.lengths[0, group]
        on_nrmse = (error**2 / nrmse.clip(1e-12) - nrmse * a**2) / 2
        return on_nrmse, a * b - self.pearson[group] * (a**2 + b**2) / 2
