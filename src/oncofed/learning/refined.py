"""REFINED (Bazgir et al. 2020): a pixel for each feature, so that similar features are neighbours.

Everything follows from the distances between features. A pixel's number counts row by row.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from oncofed.models.images import side_for

SWEEPS = 5
_MDS_ITERATIONS = 50


def refined_map(distances: NDArray[Any]) -> NDArray[np.int64]:
    """Each feature's pixel."""
    if len(distances) < 3 or not distances.any():
        return np.arange(len(distances))
    return climb(assign(embed(distances)), distances)


def embed(distances: NDArray[Any]) -> NDArray[Any]:
    """Metric MDS into the plane. Starting from classical MDS makes it quick and repeatable."""
    from sklearn.manifold import smacof  # a second to import, and no other recipe needs it

    squares, count = distances.astype(float) ** 2, len(distances)
    products = (squares.mean(0) + squares.mean(1)[:, None] - squares.mean() - squares) / 2
    values, vectors = eigh(products, subset_by_index=(count - 2, count - 1))
    start = vectors * np.sqrt(values.clip(0))
    points, _ = smacof(distances, init=start, n_init=1, max_iter=_MDS_ITERATIONS, eps=1e-6)
    return np.asarray(points)


def assign(points: NDArray[Any]) -> NDArray[np.int64]:
    """Unplaced features bid for their nearest free pixel; a pixel takes its nearest bidder."""
    count, side = len(points), side_for(len(points))
    ranks = points.argsort(0, kind="stable").argsort(0) / count
    gaps = cdist(ranks, (_grid(side) + 0.5) / side)
    pixels = np.full(count, -1)
    while len(waiting := np.flatnonzero(pixels < 0)):
        wanted = gaps[waiting].argmin(1)
        nearest_first = gaps[waiting, wanted].argsort(kind="stable")
        taken, first = np.unique(wanted[nearest_first], return_index=True)
        pixels[waiting[nearest_first[first]]] = taken
        gaps[:, taken] = np.inf
    return pixels


def cost(pixels: NDArray[np.int64], distances: NDArray[Any]) -> float:
    places = _grid(side_for(len(pixels)))[pixels]
    return float(np.linalg.norm(cdist(places, places) - distances) / np.linalg.norm(distances))


def climb(pixels: NDArray[np.int64], distances: NDArray[Any]) -> NDArray[np.int64]:
    """Each pixel in turn swaps with the neighbour that lowers the cost most, if any does.

    The published search recomputes the whole cost for each candidate. Its change takes O(p), and
    making swaps one at a time means that the cost never rises.
    """
    count, side = len(pixels), side_for(len(pixels))
    grid, pixels = _grid(side), pixels.copy()
    # An empty pixel holds the feature numbered `count`, which counts for nothing.
    holder = np.full(side**2, count)
    holder[pixels] = np.arange(count)
    d = np.vstack([distances, np.zeros(count)])
    between = cdist(grid, grid)
    delta = between[:, pixels]  # from each pixel to each feature
    neighbours = [np.flatnonzero((row > 0) & (row < 1.5)) for row in between]
    phases = np.argsort(grid[:, 0] % 3 * 3 + grid[:, 1] % 3, kind="stable")
    for u in np.tile(phases, SWEEPS):
        v = neighbours[u]
        a, b = holder[u], holder[v]
        one_way = (int(a < count) - (b < count))[:, None]
        terms = (delta[v] - delta[u]) * (one_way * (delta[v] + delta[u]) + 2 * (d[b] - d[a]))
        # The two features' distance from each other stays as it is.
        real = np.flatnonzero(b < count)
        terms[real, b[real]] = terms[:, a : a + 1] = 0
        changes = terms.sum(1)
        if changes[best := changes.argmin()] < -1e-9:
            for feature, pixel in ((a, v[best]), (b[best], u)):
                holder[pixel] = feature
                if feature < count:
                    pixels[feature], delta[:, feature] = pixel, between[pixel]
    return pixels


def neighbour_distances(pixels: NDArray[np.int64], distances: NDArray[Any]) -> NDArray[Any]:
    """Each feature's mean distance to the pixels around it, over its mean distance to all."""
    places = _grid(side_for(len(pixels)))[pixels]
    near = cdist(places, places, "chebyshev") == 1
    around = (distances * near).sum(1) / near.sum(1).clip(1)
    everywhere = distances.sum(1) / max(1, len(pixels) - 1)
    return np.asarray(around / everywhere.clip(1e-30))


def _grid(side: int) -> NDArray[np.int64]:
    """Each pixel's row and column."""
    return np.column_stack(np.divmod(np.arange(side**2), side))
