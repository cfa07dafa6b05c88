"""The default model of compounds that are held out: a network, trained by summed gradients.

One member leaves out each validation fold and one leaves out nothing. The model is their average,
with each part of a prediction shrunk as far as validation shows it to be noise.
"""

import numpy as np
from scipy.optimize import lsq_linear

from oncofed.data.drugs.chemistry import columns_of
from oncofed.learning.optimisers import AdamW, one_cycle
from oncofed.models.model import Outcome
from oncofed.models.network import Network
from oncofed.models.networks.compound import PARTS
from oncofed.models.tensors import array
from oncofed.records import Array, Arrays
from oncofed.site.operations.compounds import (
    ArrangeCompounds,
    CompoundGradient,
    CompoundTotals,
    CompoundValidation,
)
from oncofed.study.recipes import Recipe
from oncofed.training.consortium import Consortium, Descent, Fit, Progress
from oncofed.training.folds import deal_folds
from oncofed.training.projection import find_space

_FEWEST_FOR_ONE_FOLD, _FOLDS, _FACTORS = 1500, 4, 8
_HEAD_RATE, _DENSE_WIDTH = 0.25, 16
_PAIR_GAIN = 0.4  # a compound has three times as many kinds of atom pair as of surroundings
# The recipe's regularisation suits classes. Chosen on NCI-60's validation compounds.
_MORE_DECAY, _LESS_DROPOUT = 4, 0.5
_PART_NAMES = ("compound", "sample", "compound and sample together")


def train(consortium: Consortium, recipe: Recipe) -> Fit:
    federation, totals = consortium.federation, consortium.federation.sum(CompoundTotals())
    compounds = int(totals["compounds"])
    if compounds < _FEWEST_FOR_ONE_FOLD:
        recipe = recipe.varied({"folds": recipe.folds or _FOLDS})
    folds, directions = deal_folds(consortium, recipe), _directions(consortium)
    federation.tell(ArrangeCompounds(directions=directions))
    basis = _Basis(consortium.task.outcome, totals["descriptors"] / consortium.samples)
    shape = {
        "inputs": len(directions),
        "descriptors": len(totals["descriptors"]),
        "members": len(folds),
        # Fewer units than compounds, so that the weights cannot span the training rows.
        "units": max(1, min(recipe.hidden[0], compounds // 2) // len(folds)),
        "factors": _FACTORS if len(directions) else 0,
        "linear": recipe.network == "linear",
    }
    network = Network.new("compound", shape, consortium.study.seed)
    decay, dropout = _MORE_DECAY * recipe.weight_decay, _LESS_DROPOUT * recipe.dropout

    def current(optimiser: AdamW) -> Network:
        return network.replace(weights=network.weights | basis.weights(optimiser.weights))

    def step(state: Descent, round: int) -> Descent:
        request = CompoundGradient(
            network=current(state.optimiser), folds=folds, dropout=dropout, round=round
        )
        sums = federation.sum(request)
        gradients = {name: sums[name] / consortium.samples for name in state.optimiser.weights}
        rate = recipe.learning_rate * one_cycle(round, recipe.rounds)
        optimiser = state.optimiser.step(basis.gradients(gradients), rate, decay)
        point = Progress(round=round + 1, training=float(sums["loss"][-1] / sums["count"][-1]))
        return Descent(optimiser=optimiser, curve=[*state.curve, point])

    start = {name: value for name, value in network.weights.items() if name != "shares"}
    start["head"] = start["head"] / _HEAD_RATE
    state = Descent(optimiser=AdamW.start(start))
    state = federation.rounds("Compounds", state, step, recipe.rounds)
    trained = current(state.optimiser)
    shares, loss, chosen = np.ones(PARTS), None, {}
    if len(folds) > 1:
        shares, loss = _shrinkage(federation.sum(CompoundValidation(network=trained, folds=folds)))
        named = zip(_PART_NAMES[: None if len(directions) else 1], shares.tolist(), strict=False)
        chosen = {f"weight of the {part}": share for part, share in named}
    final = {
        "sample": directions.T @ trained.weights["sample"],
        "shares": np.tile(shares / len(folds), (len(folds), 1)).astype(np.float32),
    }
    return Fit(
        network=trained.replace(
            shape=shape | {"inputs": directions.shape[1]}, weights=trained.weights | final
        ),
        curve=state.curve,
        validation_loss=loss,
        chosen=chosen | {"validation folds": len(folds) - 1},
    )


class _Basis:
    """The optimiser steps as if the descriptors were centred, and as if each block of them were
    no longer than Morgan's. The sites keep them as they are, and so sparse."""

    def __init__(self, outcome: Outcome, mean: Array) -> None:
        counted = outcome.values["counted"]
        pairs = np.isin(outcome.names["descriptors"], columns_of(["pairs"]))
        dense = min(1, (_DENSE_WIDTH / max(1, (~counted).sum())) ** 0.5)
        self._gain = np.select([pairs, counted], [_PAIR_GAIN, 1], dense).astype(np.float32)[:, None]
        self._mean = mean.astype(np.float32)

    def weights(self, stepped: Arrays) -> Arrays:
        hidden = stepped["hidden"] * self._gain
        bias = stepped["hidden_bias"] - self._mean @ hidden
        head = stepped["head"] * _HEAD_RATE
        return stepped | {"hidden": hidden, "hidden_bias": bias, "head": head}

    def gradients(self, sums: Arrays) -> Arrays:
        centred = sums["hidden"] - np.outer(self._mean, sums["hidden_bias"])
        return sums | {"hidden": centred * self._gain, "head": sums["head"] * _HEAD_RATE}


def _directions(consortium: Consortium) -> Array:
    """Rows, along which the samples are decorrelated and short."""
    if not consortium.preparation.inputs:
        return np.zeros((0, 0), np.float32)
    space = find_space(consortium)
    whitening = space.whitening()
    length = (whitening @ space.covariance @ whitening).trace().clamp_min(1).sqrt()
    return array(space.unproject(whitening / length).contiguous())


def _shrinkage(sums: Arrays) -> tuple[Array, float]:
    """Each part's weight, from 0 to 1, and the mean squared error with those."""
    products = sums["products"] / max(1, int(sums["count"]))
    root = np.linalg.cholesky(products + 1e-9 * np.eye(len(products))).T
    found = lsq_linear(root[:, :-1], root[:, -1], bounds=(0, 1), method="bvls")
    return found.x, float(2 * found.cost)
