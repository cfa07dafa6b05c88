"""REFINED maps, against the published search that recomputes the whole cost."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from oncofed.learning import refined


def distances_of(features, groups=4, seed=0):
    random = np.random.default_rng(seed)
    group = np.arange(features) % groups
    x = random.normal(size=(groups, 12))[group] + 0.3 * random.normal(size=(features, 12))
    return squareform(pdist(x))


def climb_by_whole_costs(pixels, distances, side):
    def swapped(u, v):
        return np.where(pixels == u, v, np.where(pixels == v, u, pixels))

    for _, down, across in product(range(refined.SWEEPS), range(3), range(3)):
        for row, column in product(range(down, side, 3), range(across, side, 3)):
            around = product(range(row - 1, row + 2), range(column - 1, column + 2))
            others = [r * side + c for r, c in around if 0 <= r < side and 0 <= c < side]
            choices = [pixels, *(swapped(row * side + column, v) for v in others)]
            pixels = min(choices, key=lambda choice: refined.cost(choice, distances))
    return pixels


def test_the_quick_climb_takes_the_steps_of_the_full_search():
    distances, start = distances_of(19), np.random.default_rng(1).permutation(25)[:19]
    found = refined.climb(start, distances)
    np.testing.assert_array_equal(found, climb_by_whole_costs(start, distances, 5))
    assert refined.cost(found, distances) < refined.cost(start, distances)


def test_a_contested_pixel_goes_to_the_nearest_bidder():
    # By rank these are at (0, 1/4), (1/4, 0), (2/4, 3/4) and (3/4, 2/4); centres are 1/4 and 3/4.
    # The first two bid alike for pixel 0. The third wants 1 and the fourth 2, leaving 3.
    points = np.array([[0, 1], [1, 0], [2, 30], [30, 2]])
    assert refined.assign(points).tolist() == [0, 3, 1, 2]


def test_similar_features_become_neighbours():
    distances = distances_of(90)
    pixels = refined.refined_map(distances)
    assert len(set(pixels)) == 90 and 0 <= pixels.min() <= pixels.max() < 100
    assert refined.neighbour_distances(pixels, distances).mean() < 0.7
    assert refined.neighbour_distances(np.arange(90), distances).mean() > 0.95
    np.testing.assert_array_equal(pixels, refined.refined_map(distances))


@pytest.mark.parametrize("x", [[[1]], [[1], [2]], [[1]] * 5, [[0], [0], [1], [1], [2]]])
def test_few_or_identical_features_get_a_pixel_each(x):
    distances = squareform(pdist(x))
    pixels = refined.refined_map(distances)
    assert len(set(pixels)) == len(x)
    assert np.isfinite(refined.neighbour_distances(pixels, distances)).all()
