"""The coordinator's optimisers. Their state is a record, so a checkpoint holds all of it."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from torch import Tensor

from oncofed.models.tensors import array, tensor
from oncofed.records import Array, Arrays, Record


def one_cycle(step: int, steps: int) -> float:
    """The share of the peak rate: a linear rise over the first tenth, then half a cosine."""
    rise = max(1, steps // 10)
    if step < rise:
        return (step + 1) / rise
    return (1 + math.cos(math.pi * (step + 1 - rise) / (steps + 1 - rise))) / 2


class AdamW(Record):
    weights: Arrays
    mean: Arrays
    square: Arrays
    steps: int = 0

    @classmethod
    def start(cls, weights: Arrays) -> Self:
        zeros = {name: np.zeros_like(value) for name, value in weights.items()}
        return cls(weights=weights, mean=zeros, square=zeros)

    def step(self, gradients: Arrays, rate: float, decay: float) -> Self:
        first, second, steps = 0.9, 0.95, self.steps + 1
        # Larger than usual: a gradient that is only rounding error must not move its weight.
        epsilon = 1e-6
        weights, mean, square = {}, {}, {}
        for name, value in self.weights.items():
            gradient = tensor(gradients[name])
            m = tensor(self.mean[name]).lerp(gradient, 1 - first)
            v = (tensor(self.square[name]) * second).addcmul_(gradient, gradient, value=1 - second)
            scale = (v / (1 - second**steps)).sqrt_().add_(epsilon)
            moved = tensor(value) * (1 - rate * decay)
            moved.addcdiv_(m, scale, value=-rate / (1 - first**steps))
            weights[name], mean[name], square[name] = array(moved), array(m), array(v)
        return self.replace(weights=weights, mean=mean, square=square, steps=steps)


class Lbfgs(Record):
    """Limited-memory BFGS for independent members, with one evaluation a round.

    Arrays start with the member. A trial that does not lower the loss is retried at a shorter step.
    """

    trial: Array
    """Where the next loss and gradient are wanted."""
    best: Array
    loss: Array
    gradient: Array
    moves: list[Array] = []
    changes: list[Array] = []
    """The gradient's change over each of `moves`."""
    gain: float = math.inf
    """The largest fall in any member's loss that the trial promises."""

    @classmethod
    def start(cls, point: Array) -> Self:
        loss = np.full(len(point), np.inf)
        return cls(trial=point, best=point, loss=loss, gradient=np.zeros_like(point))

    def step(
        self,
        loss: Tensor,
        gradient: Tensor,
        precondition: Callable[[Tensor], Tensor],
        memory: int = 8,
    ) -> Self:
        """`precondition` applies a rough inverse of the Hessian."""
        trial, best, before = tensor(self.trial), tensor(self.best), tensor(self.gradient)
        move, change = trial - best, gradient - before
        # The allowance is for rounding in the loss, which hides the last small gains.
        accepted = (loss <= tensor(self.loss) + 1e-7 * loss.abs())[:, None]
        useful = _dot(move, change) > 0
        moves = [*map(tensor, self.moves), move * useful][-memory:]
        changes = [*map(tensor, self.changes), change * useful][-memory:]
        best, gradient = trial.where(accepted, best), gradient.where(accepted, before)
        direction = -_two_loops(gradient, moves, changes, precondition)
        shorter = (0.5 * move.norm(dim=1) / direction.norm(dim=1).clamp_min(1e-30)).clamp_max(1)
        direction = direction.where(accepted, direction * shorter[:, None])
        return self.replace(
            trial=array(best + direction),
            best=array(best),
            loss=array(loss.where(accepted[:, 0], tensor(self.loss))),
            gradient=array(gradient),
            moves=[array(one) for one in moves],
            changes=[array(one) for one in changes],
            gain=float(-_dot(gradient, direction).min()),
        )


def _two_loops(
    gradient: Tensor,
    moves: list[Tensor],
    changes: list[Tensor],
    precondition: Callable[[Tensor], Tensor],
) -> Tensor:
    """Nocedal and Wright's algorithm 7.4. A pair of zeros has no effect."""
    curvatures = [_dot(move, change) for move, change in zip(moves, changes, strict=True)]
    inverses = [torch.where(curvature > 1e-30, 1 / curvature, 0) for curvature in curvatures]
    pairs = list(zip(moves, changes, inverses, strict=True))
    result, shares = gradient.clone(), []
    for move, change, inverse in reversed(pairs):
        shares.append(inverse * _dot(move, result))
        result.addcmul_(shares[-1], change, value=-1)
    scale = curvatures[-1] / _dot(changes[-1], precondition(changes[-1]))
    result = precondition(result) * torch.where(inverses[-1] > 0, scale, 1)
    for (move, change, inverse), share in zip(pairs, reversed(shares), strict=True):
        result.addcmul_(share - inverse * _dot(change, result), move)
    return result


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(1, keepdim=True)
