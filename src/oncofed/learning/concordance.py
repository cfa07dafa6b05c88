"""Harrell's C-index from a histogram: censored or event x coarse interval x bin of risk.

A pair is comparable if the earlier time is an event, and concordant if that patient has the
higher risk. Within one interval either order is taken to be as likely as the other.
"""

import numpy as np

from oncofed.records import Numbers


def pairs_of_one(histogram: Numbers) -> Numbers:
    """The concordant and the comparable pairs that one patient in each cell belongs to."""
    events = histogram[1]
    later, earlier = _preceding(histogram.sum(0)[::-1], 0)[::-1], _preceding(events, 0)
    as_second = _with_all(_preceding(earlier[:, ::-1], 1)[:, ::-1], earlier)
    as_first = _with_all(_preceding(later, 1), later)
    # In both roles an event has met itself: half a pair, tied in risk.
    itself = np.array([0.5, 1.0])[:, None, None]
    return np.stack([as_second, as_second + as_first - itself], axis=1)


def pairs(histogram: Numbers) -> Numbers:
    """All concordant and all comparable pairs."""
    return np.asarray((pairs_of_one(histogram) * histogram).sum((1, 2, 3)) / 2)


@np.errstate(invalid="ignore", divide="ignore")
def index(pairs: Numbers) -> float:
    return float(pairs[0] / pairs[1])


@np.errstate(invalid="ignore", divide="ignore")
def influence(histogram: Numbers, cells: Numbers, total: Numbers) -> Numbers:
    """The effect of patients in these flat cells on the index of the `total` pairs."""
    concordant, comparable = pairs_of_one(histogram).reshape(2, -1)[:, cells]
    return np.asarray((concordant - index(total) * comparable) / total[1])


def _preceding(counts: Numbers, axis: int) -> Numbers:
    """What lies before each bin, with half of the bin itself."""
    return np.asarray(counts.cumsum(axis) - counts / 2)


def _with_all(concordant: Numbers, partners: Numbers) -> Numbers:
    return np.stack(np.broadcast_arrays(concordant, partners.sum(1, keepdims=True)))
