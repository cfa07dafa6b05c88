"""Linear models with an L2 penalty, fitted by L-BFGS on summed gradients."""

import torch
from torch import Tensor

from oncofed.learning.optimisers import Lbfgs
from oncofed.models.network import Network
from oncofed.models.products import row_products
from oncofed.models.tensors import array, tensor
from oncofed.records import Array, Record
from oncofed.site.operations.gradients import Gradient, Trainee
from oncofed.training.consortium import Consortium, Progress
from oncofed.training.projection import Space

_CURVATURE = 0.1  # of a typical loss in its output; L-BFGS corrects the guess
_CONVERGED = 1e-7


class _State(Record):
    optimiser: Lbfgs
    curve: list[Progress] = []


def linear_network(weights: Tensor) -> Network:
    """From members x outputs x (inputs and then the bias)."""
    members, outputs, columns = weights.shape
    return Network(
        kind="shallow",
        shape={"inputs": columns - 1, "outputs": outputs, "members": members},
        weights={"linear": array(weights[..., :-1]), "bias": array(weights[:, None, :, -1])},
    )


def fit_linear(
    consortium: Consortium,
    space: Space,
    start: Tensor,
    penalties: Tensor,
    folds: Array,
    rounds: int,
) -> tuple[Tensor, list[Progress]]:
    """Minimise mean loss + penalty / 2 x |weights|^2 for every penalty and fold at once.

    `start` and the result are as `linear_network` takes them, either in `space` or on all inputs.
    """
    projected = space.projected and start.shape[-1] - 1 == len(space.covariance)
    penalty = penalties.repeat_interleave(len(folds))[:, None, None]
    variances, axes = torch.linalg.eigh(space.covariance)
    variances = variances.clamp_min(0)
    axes = axes if projected else space.unproject(axes.T).T
    along = 1 / (_CURVATURE * variances + penalty)
    # Directions outside the space vary less than any inside it.
    elsewhere = 1 / (_CURVATURE * variances[0] + penalty)

    def precondition(flat: Tensor) -> Tensor:
        weights, bias = flat.view(start.shape).tensor_split([-1], dim=-1)
        rows = weights.flatten(0, 1).contiguous()
        scaled = row_products(rows, axes.T).view(*start.shape[:2], -1) * (along - elsewhere)
        weights = weights * elsewhere + row_products(scaled.flatten(0, 1), axes).view(weights.shape)
        return torch.cat([weights, bias / _CURVATURE], dim=-1).flatten(1)

    def step(state: _State, round: int) -> _State:
        point = tensor(state.optimiser.trial).view(start.shape)
        trainee = Trainee(network=linear_network(point), folds=folds, projected=projected)
        sums = consortium.federation.sum(Gradient(trainee=trainee))
        count, weights = tensor(sums["count"]).clamp_min(1), point[..., :-1]
        fit = tensor(sums["loss"]).double() / count
        loss = fit + (penalty * weights**2).sum((1, 2)) / 2
        gradient = torch.cat([tensor(sums["linear"]), tensor(sums["bias"]).mT], dim=-1)
        gradient = gradient / count[:, None, None]
        gradient[..., :-1] += penalty * weights
        optimiser = state.optimiser.step(loss, gradient.flatten(1), precondition)
        point_on_curve = Progress(round=round + 1, training=float(fit[-1]))
        return _State(optimiser=optimiser, curve=[*state.curve, point_on_curve])

    state = consortium.federation.rounds(
        "Linear model",
        _State(optimiser=Lbfgs.start(array(start.flatten(1)))),
        step,
        rounds,
        until=lambda state: state.optimiser.gain < _CONVERGED,
    )
    return tensor(state.optimiser.best).view(start.shape), state.curve
