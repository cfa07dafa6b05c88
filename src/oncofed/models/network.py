"""A network as data: its kind, its constructor's arguments and its tensors."""

from typing import Self

import torch
from torch import Tensor, nn

from oncofed import plugins
from oncofed.errors import Refusal
from oncofed.models.inputs import Inputs
from oncofed.models.tensors import DEVICE, array, repeatable, tensor
from oncofed.records import Arrays, Json, Record


class Network(Record):
    """A kind's module maps `(inputs, noise=None)` to examples x outputs.

    One that trains several members side by side gives members x examples x outputs.
    """

    kind: str
    shape: Json
    weights: Arrays
    scale: float = 1
    """One over the temperature that calibrates the outputs."""

    @classmethod
    def new(cls, kind: str, shape: Json, seed: int) -> Self:
        with repeatable(seed):
            module = _construct(kind, shape)
            if initialise := getattr(module, "initialise", None):
                initialise()
        weights = {name: array(value) for name, value in module.state_dict().items()}
        return cls(kind=kind, shape=shape, weights=weights)

    def build(self) -> nn.Module:
        """The module, in evaluation mode. On the CPU it shares these weights' memory."""
        try:
            module = _construct(self.kind, self.shape)
            weights = {name: tensor(value) for name, value in self.weights.items()}
            module.load_state_dict(weights, assign=True)
        except TypeError, RuntimeError:
            raise Refusal(f"The weights do not fit a network of kind {self.kind!r}.") from None
        return module.to(DEVICE).eval()

    @torch.no_grad()
    def outputs(self, inputs: Inputs) -> Tensor:
        """Examples x outputs, of a network with one member."""
        module = self.build()
        count = len(inputs.samples if inputs.rows is None else inputs.rows)
        # A convolution's activations for every example at once would not fit in memory.
        step = getattr(module, "examples_at_once", None)
        if step is None or count <= step:
            batches = [inputs]
        else:
            batches = [inputs.take(part) for part in torch.arange(count, device=DEVICE).split(step)]
        parts = [module(batch) for batch in batches]
        return self.scale * torch.cat([part[0] if part.dim() == 3 else part for part in parts])


def _construct(kind: str, shape: Json) -> nn.Module:
    module: nn.Module = plugins.load("oncofed.models.networks", kind).NETWORK(**shape)
    return module
