"""The published way to federate: sites train the model, and the coordinator averages."""

import math
from dataclasses import dataclass

import numpy as np

from oncofed.errors import InputError
from oncofed.federation.interface import Federation
from oncofed.learning import leaves
from oncofed.learning.algorithms import algorithm_of
from oncofed.learning.local import TOLERANCE
from oncofed.models.network import Network
from oncofed.models.networks.per_drug import joined
from oncofed.models.packing import Packing
from oncofed.models.tensors import array, tensor
from oncofed.records import Array, Arrays, Json, Record
from oncofed.site.operations.gradients import ScoreValidation, Trainee
from oncofed.site.operations.local_training import TrainLocally, ValidateRound, rate_of
from oncofed.site.operations.refined import LeafSums, Route
from oncofed.study.recipes import Recipe
from oncofed.training.consortium import Consortium, Fit, Progress
from oncofed.training.starting import check_recipe, starting_network


class _State(Record):
    algorithm: Arrays
    statistics: Array
    curve: list[Progress] = []
    cuts: int = 0
    best: Arrays | None = None
    """The weights of least validation loss, where they are not the latest."""
    best_round: int = 0
    best_loss: float = math.inf
    examples: int = 0
    validation_examples: int = 0

    @property
    def stalled(self) -> int:
        return len(self.curve) - self.best_round


@dataclass(frozen=True)
class _Trained:
    network: Network
    state: _State


def train(consortium: Consortium, recipe: Recipe) -> Fit:
    check_recipe(consortium, recipe)
    (start, maps), own = starting_network(consortium, recipe), consortium.own
    names = consortium.task.outcome.names["drugs"] if recipe.per_drug else []
    warm, parts = [], []
    for drug in range(len(names)) or [None]:
        of = "" if drug is None else f", {names[drug]}"
        if own:
            warm.append(_average(own, f"Warm start{of}", recipe, start, drug))
        first = warm[-1].network if own else start
        parts.append(_average(consortium.federation, f"Rounds{of}", recipe, first, drug))
        if not parts[-1].state.examples:
            raise InputError(
                f"No site has samples left to train on{of}. Lower training.validation."
            )

    def whole(trained: list[_Trained]) -> Network:
        return joined([one.network for one in trained]) if names else trained[0].network

    states, network = [part.state for part in parts], whole(parts)
    fit = Fit(network=network, curve=_curve(states))
    if maps:
        fit = fit.replace(findings={"refined-maps": maps})
    if any(part.state.examples for part in warm):
        fit = fit.replace(baselines={"warm_start": whole(warm)})
    if not (validated := [state for state in states if state.validation_examples]):
        return fit
    sizes = [state.validation_examples for state in validated]
    rounds = [state.best_round for state in states]
    chosen: Json = {"round kept": dict(zip(names, rounds, strict=True)) if names else rounds[0]}
    trainee = Trainee(network=network, folds=np.array([[0, recipe.validation]]))
    return fit.replace(
        validation_loss=float(np.average([state.best_loss for state in validated], weights=sizes)),
        validation=ScoreValidation(trainees=[trainee], mixture=np.ones(1)),
        chosen=chosen,
    )


def _average(
    federation: Federation, what: str, recipe: Recipe, start: Network, drug: int | None
) -> _Trained:
    """Train one network. Where there are validation samples, the best round's model is kept."""
    module, loop = start.build(), federation.requests_made
    parameters, statistics = Packing.parameters(module), Packing.statistics(module)

    def weights(state: _State) -> Arrays:
        trained = parameters.unpack_arrays(state.algorithm["x"])
        return start.weights | trained | statistics.unpack_arrays(state.statistics)

    def step(state: _State, round: int) -> _State:
        request = TrainLocally(
            recipe=recipe,
            drug=drug,
            network=start.replace(weights=weights(state)),
            state={name: value for name, value in state.algorithm.items() if name != "x"},
            loop=loop,
            round=round,
            cuts=state.cuts,
        )
        sums = federation.sum(request)
        total, loss, count = (sums.pop(name).item() for name in ("weight", "loss", "count"))
        mean = {name: value / np.float32(max(1, total)) for name, value in sums.items()}
        algorithm = algorithm_of(recipe, rate_of(recipe, state.cuts))
        moved = state.replace(
            algorithm=algorithm.coordinator_step(state.algorithm, mean),
            statistics=state.statistics + mean["statistics"],
            examples=count,
        )
        if recipe.exact_leaves:
            network = _with_exact_leaves(
                federation, recipe, start.replace(weights=weights(moved)), drug
            )
            moved = moved.replace(statistics=statistics.pack_arrays(network.weights))
        point = Progress(round=round + 1, training=loss / max(1, count))
        if recipe.validation:
            network = start.replace(weights=weights(moved))
            sums = federation.sum(ValidateRound(recipe=recipe, drug=drug, network=network))
            if held_out := int(sums["count"]):
                point = point.replace(validation=float(sums["loss"]) / held_out)
                moved = moved.replace(validation_examples=held_out)
        return _schedule(moved, point, recipe, request.network.weights)

    def finished(state: _State) -> bool:
        return state.stalled == recipe.patience or bool(state.curve and not state.examples)

    state = _State(
        algorithm=algorithm_of(recipe, 0).start(parameters.pack_arrays(start.weights)),
        statistics=statistics.pack_arrays(start.weights),
    )
    state = federation.rounds(what, state, step, recipe.rounds, finished)
    network = start.replace(weights=state.best or weights(state))
    return _Trained(network, state.replace(algorithm={}, best=None))


def _with_exact_leaves(
    federation: Federation, recipe: Recipe, forest: Network, drug: int | None
) -> Network:
    """The leaves that pooled data would give the averaged network."""
    federation.tell(Route(recipe=recipe, drug=drug, network=forest))
    mean, variance = tensor(forest.weights["mean"]), tensor(forest.weights["variance"])
    for _ in range(recipe.leaf_iterations):
        sums = federation.sum(LeafSums(mean=array(mean), variance=array(variance)))
        mean, variance = leaves.refitted(tensor(sums["sums"]), mean, variance)
    return forest.replace(
        weights=forest.weights | {"mean": array(mean), "variance": array(variance)}
    )


def _schedule(state: _State, point: Progress, recipe: Recipe, previous: Arrays) -> _State:
    """Note a round's losses: keep the best weights, and cut the rate on a plateau."""
    state = state.replace(curve=[*state.curve, point])
    if point.validation is None or point.validation < state.best_loss * (1 - TOLERANCE):
        return state.replace(best=None, best_round=point.round, best_loss=point.validation or 0)
    on_plateau = recipe.plateau is not None and state.stalled % recipe.plateau == 0
    return state.replace(best=state.best or previous, cuts=state.cuts + on_plateau)


def _curve(states: list[_State]) -> list[Progress]:
    """The mean over networks; one that has stopped stays at its last point."""

    def mean(losses: list[float | None]) -> float | None:
        known = [loss for loss in losses if loss is not None]
        return sum(known) / len(known) if known else None

    curve = []
    for at in range(max(len(state.curve) for state in states)):
        points = [state.curve[min(at, len(state.curve) - 1)] for state in states]
        training, validation = [one.training for one in points], [one.validation for one in points]
        curve.append(Progress(round=at + 1, training=mean(training), validation=mean(validation)))
    return curve
