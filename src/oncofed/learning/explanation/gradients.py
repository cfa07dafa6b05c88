"""Expected gradients: φ_j(x) = E[(x_j - b_j) ∂f/∂x_j at b + u (x - b)], over b and u in (0, 1).

A network that sees its features only through a linear map W is g(Wx), so the paths can run among
its few hidden units, and only their summed gradients need carrying back to the many features.
"""

import numpy as np
import torch
from torch import Tensor, nn

from oncofed.learning.explanation.topics import Topic, as_inputs, descriptors_of
from oncofed.models.model import Model
from oncofed.models.network import Network
from oncofed.models.products import row_products
from oncofed.models.tensors import DEVICE, tensor

# By kind of network, the only weights that touch the features.
_FIRST_LAYERS = {"shallow": ("hidden", "linear"), "mlp": ("layers.0.weight",)}
_VALUES_AT_ONCE = 1 << 20
_GOLDEN = (5**0.5 - 1) / 2


class Explainer:
    """Rows, of the background too, are as `topics.feature_rows` gives them."""

    def __init__(self, model: Model, background: Tensor) -> None:
        self.outcome, self.background = model.outcome, background
        self.entry, rest = _factored(model)
        self.module, self.scale = rest.build().requires_grad_(False), rest.scale
        self._starts = self._entered(background)

    def values(self, topic: Topic, rows: Tensor, draws: int = 256) -> Tensor:
        """Rows x features. A row's values add up to its output less the background's mean."""
        each = zip(rows.split(1), self._entered(rows).split(1), strict=True)
        one = rows.new_ones(1)
        return torch.stack([self._total(topic, row, end, one, draws) for row, end in each])

    def total(self, topic: Topic, rows: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        """The sum of the rows' values, and the sign that each row has in it.

        A class's rows all count alike. Any other topic is over everyone, where values would
        cancel, so there the rows whose output is below the background's count negatively.
        """
        ends, signs = self._entered(rows), rows.new_ones(len(rows))
        if topic.label is None:
            usual = self._outputs(topic, self._starts).mean()
            signs = (self._outputs(topic, ends) - usual).sign()
        return self._total(topic, rows, ends, signs, draws), signs

    def outputs(self, topic: Topic, rows: Tensor) -> Tensor:
        return self._outputs(topic, self._entered(rows))

    def path_cost(self, topic: Topic) -> int:
        """Multiplications for one gradient, roughly."""
        counts = [sum(weights.numel() for weights in self.module.parameters())]
        hooks = [
            layer.register_forward_hook(
                lambda layer, _, output: counts.append(output.numel() * layer.weight[0].numel())
            )
            for layer in self.module.modules()
            if isinstance(layer, nn.Conv1d | nn.Conv2d)
        ]
        self._outputs(topic, self._starts[:1])
        for hook in hooks:
            hook.remove()
        return 2 * sum(counts)

    def _total(self, topic: Topic, rows: Tensor, ends: Tensor, signs: Tensor, draws: int) -> Tensor:
        """Σ (x - b) Wᵀg over the paths is Σ x Wᵀ(its paths' g) - Σ b Wᵀ(its paths' g)."""
        by_row, by_start = torch.zeros_like(ends), torch.zeros_like(self._starts)
        for paths in torch.arange(len(rows) * draws, device=DEVICE).split(self._step):
            # Backgrounds in turn and evenly spaced places: far less noise than random draws.
            row, start = paths // draws, paths % len(self._starts)
            places = ((paths % draws + 0.5) / draws + row * _GOLDEN).frac()
            points = self._starts[start].lerp_(ends[row], places[:, None]).requires_grad_()
            with torch.enable_grad():
                total = self._output(topic, points) @ signs[row]
            if total.requires_grad:
                (slopes,) = torch.autograd.grad(total, points)
                by_row.index_add_(0, row, slopes)
                by_start.index_add_(0, start, slopes, alpha=-1)
        slopes, at = torch.cat([by_row, by_start]) / draws, torch.cat([rows, self.background])
        if self.entry is not None:
            slopes = row_products(slopes, self.entry.T)
        return slopes.mul_(at).sum(0)

    @property
    def _step(self) -> int:
        fitting = max(1, _VALUES_AT_ONCE // self._starts.shape[1])
        return min(fitting, getattr(self.module, "examples_at_once", fitting))

    def _entered(self, rows: Tensor) -> Tensor:
        return rows if self.entry is None else row_products(rows, self.entry)

    def _outputs(self, topic: Topic, points: Tensor) -> Tensor:
        return torch.cat([self._output(topic, part) for part in points.split(self._step)])

    def _output(self, topic: Topic, points: Tensor) -> Tensor:
        outputs: Tensor = self.module(as_inputs(self.outcome, topic, points))
        return outputs.reshape(len(points), -1) @ (self.scale * points.new_tensor(topic.reading))


def _factored(model: Model) -> tuple[Tensor | None, Network]:
    """W, and g as a network of the same kind whose first layers only pick from Wx."""
    network, features = model.network, len(model.preparation.inputs)
    names = [name for name in _FIRST_LAYERS.get(network.kind, ()) if name in network.weights]
    units = [network.weights[name].shape[-2] for name in names]
    if descriptors_of(model.outcome) or not 0 < 2 * sum(units) <= features:
        return None, network
    pickers = np.split(np.eye(sum(units), dtype=np.float32), np.cumsum(units)[:-1])
    weights, entry = dict(network.weights), []
    for name, picker in zip(names, pickers, strict=True):
        own, others = np.split(weights[name], [features], axis=-1)  # the others are a drug's
        entry.append(own.reshape(-1, features))
        weights[name] = np.concatenate([picker.reshape(*own.shape[:-1], -1), others], axis=-1)
    rest = network.replace(shape=network.shape | {"inputs": sum(units)}, weights=weights)
    return tensor(np.concatenate(entry)), rest
