"""The one local training loop: minibatch SGD or Adam, for any network, task and algorithm."""

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from oncofed.errors import Refusal
from oncofed.learning import leaves
from oncofed.learning.examples import Examples
from oncofed.learning.losses import inverse_frequency
from oncofed.learning.task import Objective, Task
from oncofed.models.networks.refined_drf import RefinedForest
from oncofed.models.packing import Packing
from oncofed.models.tensors import DEVICE, repeatable
from oncofed.study.recipes import Recipe

TOLERANCE = 1e-4
"""A loss has improved if it fell by more than this share."""


@dataclass
class LocalTraining:
    """One site's work in one round."""

    task: Task
    recipe: Recipe
    rate: float
    seed: int
    own: dict[str, Tensor] = field(default_factory=dict)
    """What the site carries between rounds. Adam's moments are here if the recipe keeps them."""
    loss: float = 0
    """Afterwards: the last epoch's loss, summed over examples."""

    def descend(
        self,
        module: nn.Module,
        examples: Examples,
        x: Tensor,
        mu: float = 0,
        shift: Tensor | None = None,
    ) -> tuple[Tensor, float]:
        """Train from the parameters x, on the gradient g + mu (y - x) + shift.

        Returns y - x and the steps taken, in units of the first rate. The module is left at y.
        """
        recipe, packing, y = self.recipe, Packing.parameters(module), x.clone()
        module.load_state_dict(packing.unpack(y), strict=False, assign=True)
        parameters = list(module.train().parameters())
        anchors = list(packing.unpack(x).values())
        shifts = [] if shift is None else list(packing.unpack(shift).values())
        optimiser = _Optimiser(recipe, packing, y, self.own if recipe.keep_optimiser else {})
        objective, weights = Objective(focal_gamma=recipe.focal_gamma), self._weights(examples)
        examples = _rounded(examples) if _in_bfloat16(recipe) else examples
        rate, steps, lowest, stalled = self.rate, 0.0, math.inf, 0
        with repeatable(self.seed):
            for _ in range(recipe.epochs if len(examples) else 0):
                total = torch.zeros((), device=DEVICE)
                for chosen in torch.randperm(len(examples), device=DEVICE).split(recipe.batch):
                    batch = examples.take(chosen)
                    with precision(recipe):
                        outputs = module(batch.inputs).float()
                    loss = self.task.loss(outputs[None], batch, weights[None, chosen], objective)[0]
                    found = torch.autograd.grad(loss / len(chosen), parameters)
                    with torch.no_grad():
                        # Fused optimisers take memory as it lies.
                        gradients = [gradient.contiguous() for gradient in found]
                        for at, gradient in enumerate(gradients):
                            if mu:
                                gradient.add_(parameters[at] - anchors[at], alpha=mu)
                            if shifts:
                                gradient.add_(shifts[at])
                        optimiser.step(gradients, rate)
                        total += loss
                    steps += rate / self.rate
                self.loss = float(total)
                if not math.isfinite(self.loss):
                    raise Refusal("The loss diverged. Lower training.learning_rate.")
                if isinstance(module, RefinedForest) and not recipe.exact_leaves:
                    self._refit_leaves(module, examples)
                stalled = 0 if self.loss < lowest * (1 - TOLERANCE) else stalled + 1
                lowest = min(lowest, self.loss)
                if stalled == recipe.halve_after:
                    rate, stalled = rate / 2, 0
        module.eval()
        return y - x, steps

    def _refit_leaves(self, forest: RefinedForest, examples: Examples) -> None:
        with precision(self.recipe):
            reach = leaves.log_reach(forest.eval(), examples)
        leaves.refit(forest.train(), reach, examples.targets[:, 0], self.recipe.leaf_iterations)

    def _weights(self, examples: Examples) -> Tensor:
        if self.recipe.focal_gamma is None:
            return torch.ones(len(examples), dtype=torch.bool, device=DEVICE)
        targets = examples.targets
        classes = (targets if targets.dim() == 1 else targets[:, 0]).long()
        return inverse_frequency(classes, self.task.width)[classes]


class _Optimiser:
    """PyTorch's fused kernels, without its optimiser classes, which import its compiler."""

    def __init__(self, recipe: Recipe, packing: Packing, y: Tensor, state: dict[str, Tensor]):
        self.recipe, self.parameters = recipe, list(packing.unpack(y).values())
        if recipe.optimiser == "adam":
            if "steps" not in state:
                state["means"], state["squares"] = torch.zeros_like(y), torch.zeros_like(y)
                state["steps"] = y.new_zeros(len(self.parameters))
            self.means = list(packing.unpack(state["means"]).values())
            self.squares = list(packing.unpack(state["squares"]).values())
            self.steps = list(state["steps"])

    def step(self, gradients: list[Tensor], rate: float) -> None:
        decay = self.recipe.weight_decay
        if self.recipe.optimiser == "sgd":
            sgd(
                self.parameters, gradients, [None] * len(gradients), fused=True, lr=rate,
                weight_decay=decay, momentum=0, dampening=0, nesterov=False, maximize=False,
            )  # fmt: skip
        else:
            adam(
                self.parameters, gradients, self.means, self.squares, [], self.steps, fused=True,
                lr=rate, weight_decay=decay, beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False,
                maximize=False,
            )  # fmt: skip


@cache
def has_bfloat16() -> bool:
    """Whether the processor multiplies in bfloat16 itself. Emulation is slower than float32."""
    if DEVICE.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported())


def precision(recipe: Recipe) -> AbstractContextManager[object]:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=_in_bfloat16(recipe))


def _in_bfloat16(recipe: Recipe) -> bool:
    return recipe.bfloat16 and has_bfloat16()


def _rounded(examples: Examples) -> Examples:
    """Once a round, instead of in every step."""
    inputs = examples.inputs._replace(samples=examples.inputs.samples.bfloat16())
    if inputs.descriptors is not None:
        inputs = inputs._replace(descriptors=inputs.descriptors.bfloat16())
    return replace(examples, inputs=inputs)
