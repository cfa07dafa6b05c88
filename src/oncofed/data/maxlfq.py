"""MaxLFQ (Cox et al. 2014) as the diann R package computes it (Demichev et al. 2020).

For one protein, r_ij is the median log ratio between runs i and j over the precursors they share.
With L the Laplacian of the graph of such pairs, b_i the sum of r_ij over j, and m_i the run's
strongest precursor, the quantities solve (L + diag(w)) x = b + w m, w_i = 1e-4 max(1, degree_i).
"""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oncofed.data.parallel import in_order
from oncofed.progress import track

ANCHOR = 1e-4
# Pairs of runs handled at once: their ratios for a usual protein fit the processor's cache.
TILE = 2**15
# Up to this many runs a direct solver is the faster one.
DIRECT_RUNS = 200
PROTEINS_AT_ONCE = 16


def quantify(
    proteins: NDArray[Any],
    precursors: NDArray[Any],
    runs: NDArray[Any],
    logs: NDArray[np.float32],
    shape: tuple[int, int],
) -> NDArray[np.float32]:
    """Runs x proteins, from one entry for each measurement: three codes and a log quantity."""
    order = np.argsort(proteins)
    ends = np.cumsum(np.bincount(proteins, minlength=shape[1]))
    spans = list(pairwise([0, *ends]))
    result = np.full(shape, np.nan, np.float32)

    def fill(first: int) -> None:
        for protein, (start, stop) in enumerate(spans[first : first + PROTEINS_AT_ONCE], first):
            if start == stop:
                continue
            entries = order[start:stop]
            seen, column = np.unique(runs[entries], return_inverse=True)
            own, row = np.unique(precursors[entries], return_inverse=True)
            table = np.full(len(own) * len(seen), -np.inf, np.float32)
            np.maximum.at(table, row * len(seen) + column, logs[entries])
            table[np.isinf(table)] = np.nan
            result[seen, protein] = maxlfq(table.reshape(len(own), len(seen)))

    firsts = range(0, shape[1], PROTEINS_AT_ONCE)
    # With few runs the work is all in the interpreter, where threads only get in each other's way.
    done = in_order(fill, firsts) if shape[0] > DIRECT_RUNS else map(fill, firsts)
    list(track(done, "MaxLFQ", len(firsts)))
    return result


def maxlfq(logs: NDArray[np.float32]) -> NDArray[Any]:
    """One protein, from precursors x runs. Every run has at least one value."""
    strongest = np.fmax.reduce(logs)
    if 1 in logs.shape:
        return np.asarray(strongest)
    observed = (~np.isnan(logs)).astype(np.float32)
    linked = (observed.T @ observed > 0).astype(np.float64)
    degrees = linked.sum(axis=1) - 1
    weights = ANCHOR * np.maximum(1, degrees)
    # `linked` joins each run to itself, which the diagonal makes up for.
    diagonal = degrees + 1 + weights
    level = float(strongest.mean())
    target = _ratio_sums(logs) + weights * (strongest - level)
    if len(target) <= DIRECT_RUNS:
        return np.asarray(level + np.linalg.solve(np.diag(diagonal) - linked, target))
    return np.asarray(level + _solve_iteratively(diagonal, linked, target))


def _solve_iteratively(
    diagonal: NDArray[Any], linked: NDArray[Any], target: NDArray[Any]
) -> NDArray[Any]:
    """Conjugate gradients, so that the cost grows with the square of the runs, not the cube."""
    from scipy.sparse.linalg import LinearOperator, cg

    system = LinearOperator(linked.shape, lambda x: diagonal * x - linked @ x, dtype=float)
    scaling = LinearOperator(linked.shape, lambda x: x / diagonal, dtype=float)
    # No eigenvalue is below ANCHOR, so this residual bounds the error by 1e-4.
    solution, failed = cg(system, target, rtol=0, atol=1e-4 * ANCHOR, M=scaling)
    return np.asarray(np.linalg.solve(np.diag(diagonal) - linked, target) if failed else solution)


def _ratio_sums(logs: NDArray[np.float32]) -> NDArray[np.float64]:
    """b. Since r_ji = -r_ij, each band of runs meets only itself and the later ones."""
    count = logs.shape[1]
    sums = np.zeros(count)
    start = 0
    while start < count:
        stop = start + max(1, TILE // (count - start))
        ratios = _median(logs[:, start:stop, None] - logs[:, None, start:])
        sums[start:stop] += ratios.sum(axis=1)
        sums[stop:] -= ratios[:, stop - start :].sum(axis=0)
        start = stop
    return sums


def _median(layers: NDArray[np.float32]) -> NDArray[np.float64]:
    """Along the first axis, ignoring NaN; zero where there is no value.

    np.nanmedian works cell by cell. Whole-array minima and maxima are many times faster.
    """
    count = len(layers)
    if count > 64 or layers[0].size < 50 * count:
        ranked = np.sort(layers, axis=0)
        lower = np.fmax.reduce(np.minimum(ranked[: (count + 1) // 2], ranked[::2]))
        upper = np.fmax.reduce(np.minimum(ranked[1 : count // 2 + 1], ranked[1::2]))
        return _middle(lower, upper)
    ranks, spare = list(layers), np.empty_like(layers[0])
    for low, high in _sorting_network(count):
        # fmin skips NaN and maximum keeps it, so NaN sinks to the end.
        np.fmin(ranks[low], ranks[high], out=spare)
        np.maximum(ranks[low], ranks[high], out=ranks[high])
        ranks[low], spare = spare, ranks[low]
    # Rank j is at or below the lower median if rank 2j has a value, and the upper if 2j - 1 has.
    lower, upper = ranks[0].copy(), ranks[0]
    for rank in range(1, count):
        middle = upper if rank % 2 else lower
        np.fmax(middle, np.minimum(ranks[(rank + 1) // 2], ranks[rank], out=spare), out=middle)
    return _middle(lower, upper)


def _middle(lower: NDArray[np.float32], upper: NDArray[np.float32]) -> NDArray[np.float64]:
    middle = (lower + np.fmax(lower, upper)) / 2
    return np.asarray(np.fmax(middle, 0) + np.fmin(middle, 0), np.float64)


@cache
def _sorting_network(count: int) -> list[tuple[int, int]]:
    """The comparisons of Batcher's odd-even merge sort."""
    pairs = []
    for level in range((count - 1).bit_length()):
        run = 2**level
        for gap in (run >> shift for shift in range(level + 1)):
            for first in range(gap % run, count - gap, 2 * gap):
                for low in range(first, min(first + gap, count - gap)):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        pairs.append((low, low + gap))
    return pairs
