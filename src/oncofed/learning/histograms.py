"""Quantiles without sorting anyone's values: sites count them into bins, and the counts add up."""

import numpy as np

from oncofed.records import Numbers


def signed_edges(count: int) -> Numbers:
    """From -80 to 80, with the same relative width for any size above a thousandth."""
    return np.sinh(np.linspace(-12, 12, count)) / 1000


def counted(values: Numbers, edges: Numbers) -> Numbers:
    """A bin holds what is above the edge before it, up to its own. The last has no edge."""
    return np.bincount(edges.searchsorted(values), minlength=len(edges) + 1)


def quantiles(counts: Numbers, edges: Numbers, shares: Numbers) -> Numbers:
    """Values are taken to be spread evenly within a bin."""
    below = counts.cumsum()
    wanted = np.asarray(shares) * below[-1]
    at = below.searchsorted(wanted)
    bounds = np.r_[edges[0], edges, edges[-1]]
    short = (below[at] - wanted) / counts[at].clip(1)
    return np.asarray(bounds[at + 1] - short * (bounds[at + 1] - bounds[at]))


def merged_starts(counts: Numbers, floor: int) -> list[int]:
    """Where runs of neighbouring bins start, such that each run holds at least `floor`."""
    starts, held, left = [0], 0, counts.sum()
    for at, count in enumerate(counts):
        held, left = held + count, left - count
        if held >= floor and left >= floor:
            starts.append(at + 1)
            held = 0
    return starts


def shown_count(count: int, floor: int, step: int = 1) -> int | None:
    """To the nearest `step`; None for a count that is below the policy's floor."""
    return None if 0 < count < floor else step * round(count / step)
