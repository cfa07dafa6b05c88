"""From a predicted response to the three classes: a logistic map for each scale and drug.

Responses say more than their classes do, so the kernel model learns those. The map is fitted to
its validation scores, by Newton's method, and so gives probabilities that hold for new samples.
"""

import numpy as np
import torch
from torch import Tensor

from oncofed.models.tensors import DEVICE, array, tensor
from oncofed.records import Array, Record
from oncofed.site.operations.responses import CLASS_ROUNDS, ClassCurvature
from oncofed.training.consortium import Consortium

# A weak prior, for drugs with few responses: the classes' shares, and slopes in the classes' order.
_SLOPES, _PRECISION = (-1.5, 0.0, 1.5), 1.0
_LONGEST_STEP = 1.5


class _State(Record):
    head: Array
    loss: float = 0


def fit_classes(
    consortium: Consortium, validating: Tensor, folds: Array
) -> tuple[Tensor, float | None]:
    """Scales x drugs x classes x (bias, slope), and the mean validation loss."""
    counts = consortium.task.outcome.values["classes"][:, :-1] + 0.5
    bias = np.log(counts / counts.sum(-1, keepdims=True))
    prior = np.stack([bias, np.broadcast_to(_SLOPES, bias.shape)], axis=-1)
    if not len(folds):
        return tensor(prior), None

    def step(state: _State, round: int) -> _State:
        request = ClassCurvature(coefficients=array(validating), folds=folds, head=state.head)
        sums = consortium.federation.sum(request)
        gradient = tensor(sums["gradient"] + _PRECISION * (state.head - prior)).flatten(2)
        curvature = tensor(sums["curvature"]).reshape(*gradient.shape, -1)
        ridge = _PRECISION * torch.eye(gradient.shape[-1], device=DEVICE)
        move = torch.linalg.solve(curvature + ridge, gradient)
        move /= (move.norm(dim=-1, keepdim=True) / _LONGEST_STEP).clamp_min(1)
        loss = float(sums["loss"]) / max(1, int(sums["count"]))
        return _State(head=state.head - array(move).reshape(prior.shape), loss=loss)

    state = consortium.federation.rounds("Classes", _State(head=prior), step, CLASS_ROUNDS)
    return tensor(state.head), state.loss
