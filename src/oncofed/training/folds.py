"""Validation folds that are balanced by class, and never single a patient out.

The gradients of a model with and without a fold differ by that fold's sum for each class. So a
fold holds either none of a class's patients or at least the policy's floor, and so does the rest.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oncofed.records import Array
from oncofed.site.operations.folds import AssignFolds, CountLots
from oncofed.study.recipes import Recipe
from oncofed.training.consortium import Consortium

_FEWEST_FOR_THREE_FOLDS, _FEWEST_FOR_ONE_FOLD = 500, 1500
_EMPTY, _IN_NO_FOLD = (0.0, 0.0), 1.0


def deal_folds(consortium: Consortium, recipe: Recipe) -> Array:
    """The folds as intervals of places, and then the empty one of the model that is kept."""
    if not recipe.validation:
        return np.array([_EMPTY])
    if recipe.folds is None and consortium.samples >= _FEWEST_FOR_ONE_FOLD:
        edges, count = np.array([0, recipe.validation, 1]), 1
    else:
        count = recipe.folds or (5 if consortium.samples < _FEWEST_FOR_THREE_FOLDS else 3)
        edges = np.linspace(0, 1, count + 1)
    lots = consortium.federation.sum(CountLots())["patients"]
    places, sizes = np.full(lots.shape, _IN_NO_FOLD), np.zeros(count)
    for stratum, patients in enumerate(lots):
        run = _runs(patients, edges, consortium.study.policy.min_count)
        # A class too small for every fold joins the emptiest ones.
        for number, fold in enumerate(np.argsort(sizes, kind="stable")):
            places[stratum, run == number] = edges[fold]
            sizes[fold] += patients[run == number].sum()
    consortium.federation.tell(AssignFolds(places=places))
    used = [fold for fold, size in zip(pairwise(edges), sizes, strict=False) if size]
    return np.array([*used, _EMPTY])


def _runs(patients: NDArray[Any], edges: NDArray[Any], floor: int) -> NDArray[Any]:
    """Number consecutive lots into runs of the wanted shares, each of `floor` patients or more."""
    total, run = patients.sum(), np.full(len(patients), -1)
    if total < 2 * floor:
        return run
    shares = np.diff(edges)
    if len(shares) > (most := total // floor):
        shares = np.full(most, 1 / most)
    number, in_run, left = 0, 0, total
    for lot, count in enumerate(patients):
        run[lot], in_run, left = number, in_run + count, left - count
        full = in_run >= floor and total - left >= round(total * shares[: number + 1].sum())
        if full and left >= floor:
            number, in_run = number + 1, 0
    return run if number else np.full(len(patients), -1)
