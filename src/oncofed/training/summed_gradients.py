"""The default recipe. Sites sum gradients and the coordinator steps, which gives the pooled model.

A penalised linear model and a network with one hidden layer are each trained with and without
validation folds in the same rounds. Validation then picks the penalty and blends the two.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from oncofed.errors import InputError
from oncofed.learning.optimisers import AdamW, one_cycle
from oncofed.learning.task import Objective
from oncofed.models.network import Network
from oncofed.models.products import row_products
from oncofed.models.tensors import DEVICE, array, tensor
from oncofed.records import Array, Arrays, Json
from oncofed.site.operations.gradients import (
    TUNING_ROUNDS,
    WIDENING_ROUNDS,
    Gradient,
    ScoreValidation,
    Trainee,
    ValidationLoss,
)
from oncofed.study.recipes import Recipe
from oncofed.training.consortium import Consortium, Descent, Fit, Progress
from oncofed.training.folds import deal_folds
from oncofed.training.linear import fit_linear, linear_network
from oncofed.training.projection import Space, find_space

_FEWEST_FOR_HIDDEN = 100
# Penalties are relative to a sample's squared length, so they mean the same at any width.
_PENALTIES = np.array([3e-2, 3e-3, 3e-4, 3e-5, 3e-6], np.float32)
_SCALES = np.geomspace(0.5, 8, 17)


@dataclass(frozen=True)
class _Candidate:
    trainee: Trainee
    """A member for each fold, and a last one trained on everything."""
    weights: Arrays
    """The last member's, on all inputs."""
    curve: list[Progress]


def train(consortium: Consortium, recipe: Recipe) -> Fit:
    folds = deal_folds(consortium, recipe)
    space = find_space(consortium)
    if not space.covariance.any():
        raise InputError("No feature varies among the training samples. Check `matrix`.")
    with_hidden = recipe.network == "mlp" and consortium.samples >= _FEWEST_FOR_HIDDEN
    linear, penalty = _linear(consortium, recipe, space, folds, with_hidden)
    candidates = [linear, _hidden(consortium, recipe, space, folds)] if with_hidden else [linear]
    chosen: Json = {"L2 penalty of the linear model": penalty, "validation folds": len(folds) - 1}
    if space.basis is not None:
        chosen["directions projected onto"] = space.basis.shape[1]
    trainees, loss, validation = [candidate.trainee for candidate in candidates], None, None
    mixture = np.full(len(candidates), 1 / len(candidates))
    if len(folds) > 1:
        shares = np.linspace(0, 1, 11)
        blends = np.column_stack([1 - shares, shares]) if with_hidden else np.ones((1, 1))
        mixture, loss = _best_mixture(consortium, trainees, blends)
        validation = ScoreValidation(trainees=trainees, mixture=mixture)
    chosen["share of the hidden layer"] = round(1 - mixture[0] / mixture.sum(), 2)
    return Fit(
        network=_blended(candidates, mixture, len(consortium.preparation.inputs)),
        curve=candidates[-1].curve,
        validation_loss=loss,
        validation=validation,
        chosen=chosen,
    )


def _linear(
    consortium: Consortium, recipe: Recipe, space: Space, folds: Array, hurried: bool
) -> tuple[_Candidate, float]:
    """Choose the penalty in the projected space, where that is cheap; finish on all inputs."""
    length = float(space.covariance.trace())
    penalties = _PENALTIES * length if len(folds) > 1 else _PENALTIES[2:3] * length
    penalties = np.array([recipe.penalty], np.float32) if recipe.penalty else penalties
    shape = len(penalties) * len(folds), consortium.task.width, len(space.covariance) + 1
    rounds = TUNING_ROUNDS if hurried or not space.complete else TUNING_ROUNDS + recipe.rounds
    start = torch.zeros(shape, device=DEVICE)
    weights, curve = fit_linear(consortium, space, start, tensor(penalties), folds, rounds)
    best = 0
    if len(penalties) > 1:
        trainee = Trainee(network=linear_network(weights), folds=folds, projected=space.projected)
        best = int(_best_mixture(consortium, [trainee], np.eye(len(penalties)))[0].argmax())
    weights, penalty = weights.split(len(folds))[best], tensor(penalties[best : best + 1])
    if not space.complete:
        rounds = WIDENING_ROUNDS if hurried else WIDENING_ROUNDS + recipe.rounds
        start = torch.cat([space.unproject(weights[..., :-1]), weights[..., -1:]], dim=-1)
        weights, curve = fit_linear(consortium, space, start, penalty, folds, rounds)
    network = linear_network(weights)
    trainee = Trainee(network=network, folds=folds, projected=space.projected and space.complete)
    final = _last_member(network, "linear", space if trainee.projected else None)
    return _Candidate(trainee, final, curve), float(penalty)


def _hidden(consortium: Consortium, recipe: Recipe, space: Space, folds: Array) -> _Candidate:
    # Fewer units than samples, so that the weights cannot span the training rows.
    units = min(recipe.hidden[0], consortium.samples // 4)
    shape = {
        "inputs": len(space.covariance),
        "outputs": consortium.task.width,
        "members": len(folds),
        "linear": False,
        "hidden": units,
        "dropout": recipe.dropout,
        "input_dropout": 0.1,
        "input_noise": 0.3,
    }
    network = Network.new("shallow", shape, consortium.study.seed)
    objective = Objective(smoothing=consortium.task.smoothing)
    whitening = space.whitening()

    def whitened(weights: Arrays) -> Arrays:
        """The optimiser steps as if the inputs were decorrelated, which saves many rounds."""
        first = tensor(weights["hidden"])
        product = row_products(first.flatten(0, 1), whitening).view(first.shape)
        return weights | {"hidden": array(product)}

    def trainee(weights: Arrays) -> Trainee:
        current = network.replace(weights=whitened(weights))
        return Trainee(network=current, folds=folds, projected=space.projected)

    def step(state: Descent, round: int) -> Descent:
        watch = len(folds) > 1 and round % 10 == 9
        sums = consortium.federation.sum(
            Gradient(
                trainee=trainee(state.optimiser.weights),
                objective=objective,
                round=round,
                with_validation=watch,
            )
        )
        count = sums["count"].clip(1).astype(np.float32)
        gradients = {name: sums[name] / count[:, None, None] for name in network.weights}
        rate = recipe.learning_rate * one_cycle(round, recipe.rounds)
        point = Progress(
            round=round + 1,
            training=float(sums["loss"][-1] / count[-1]),
            validation=float(mean_validation_loss(sums)[0]) if watch else None,
        )
        optimiser = state.optimiser.step(whitened(gradients), rate, recipe.weight_decay)
        return Descent(optimiser=optimiser, curve=[*state.curve, point])

    start = Descent(optimiser=AdamW.start(network.weights))
    state = consortium.federation.rounds("Hidden layer", start, step, recipe.rounds)
    trained = trainee(state.optimiser.weights)
    return _Candidate(trained, _last_member(trained.network, "hidden", space), state.curve)


def mean_validation_loss(sums: Arrays) -> Array:
    return np.asarray(sums["validation loss"] / max(1, int(sums["validation count"])))


def _best_mixture(
    consortium: Consortium, trainees: list[Trainee], blends: Array
) -> tuple[Array, float]:
    """The blend of least validation loss, at its best scale where the task allows one."""
    scales = _SCALES if consortium.task.rescales else np.ones(1)
    mixtures = (blends[:, None] * scales[:, None]).reshape(-1, blends.shape[1])
    sums = consortium.federation.sum(ValidationLoss(trainees=trainees, mixtures=mixtures))
    losses = mean_validation_loss(sums)
    # Among near ties the first wins: the strongest penalty, the simplest blend, the least
    # confidence. So a few validation samples, all classified right, do not breed certainty.
    allowance = 0.5 / max(1, int(sums["validation count"]))
    best = int(np.argmax(losses <= losses.min() + allowance))
    return mixtures[best], float(losses[best])


def _last_member(network: Network, first_layer: str, space: Space | None) -> Arrays:
    weights: dict[str, Tensor] = {name: tensor(all_[-1:]) for name, all_ in network.weights.items()}
    if space:
        weights[first_layer] = space.unproject(weights[first_layer])
    return {name: array(value.contiguous()) for name, value in weights.items()}


def _blended(candidates: list[_Candidate], mixture: Array, inputs: int) -> Network:
    """One network whose outputs are the candidates', weighted and added."""
    weights: Arrays = {}
    for candidate, share in zip(candidates, mixture.astype(np.float32), strict=True):
        for name, value in candidate.weights.items() if share else ():
            scaled = value if name.startswith("hidden") else value * share
            weights[name] = weights[name] + scaled if name in weights else scaled
    shape = {
        "inputs": inputs,
        "outputs": weights["bias"].shape[-1],
        "linear": "linear" in weights,
        "hidden": weights["hidden"].shape[1] if "hidden" in weights else 0,
    }
    return Network(kind="shallow", shape=shape, weights=weights)
