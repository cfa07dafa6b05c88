"""Dense layers with ReLU and dropout: ProCanFDL's network, HFDL-fl's, and Nolte et al.'s ANN."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from oncofed.models.inputs import Inputs
from oncofed.models.layers import Dense, DropoutAfter, dropout_rates

FIRST_LAYER = "layers.0.weight"


class Mlp(nn.Module):
    """A pair's drug joins its sample's features as descriptors, or else as one of `drugs`."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        hidden: Sequence[int],
        dropout: float = 0,
        dropout_after: DropoutAfter = "each",
        initial_deviation: float | None = None,
        descriptors: int = 0,
        drugs: int = 0,
    ) -> None:
        super().__init__()
        self.descriptors, self.drugs, self.deviation = descriptors, drugs, initial_deviation
        self.rates = dropout_rates(hidden, dropout, dropout_after)
        widths = [inputs + (descriptors or drugs), *hidden, outputs]
        self.layers = nn.ModuleList(Dense(*pair) for pair in pairwise(widths))

    def initialise(self) -> None:
        for layer in self.layers:
            assert isinstance(layer, Dense)
            layer.initialise(self.deviation)

    def forward(self, inputs: Inputs, noise: None = None) -> Tensor:
        x = inputs.samples if inputs.rows is None else inputs.samples[inputs.rows]
        if self.descriptors:
            assert inputs.descriptors is not None
            x = torch.cat([x, inputs.descriptors[inputs.drugs]], dim=1)
        elif self.drugs:
            assert inputs.drugs is not None
            x = torch.cat([x, functional.one_hot(inputs.drugs, self.drugs).to(x.dtype)], dim=1)
        *hidden, last = self.layers
        for layer, rate in zip(hidden, self.rates, strict=True):
            x = functional.dropout(layer(x).relu_(), rate, self.training)
        outputs: Tensor = last(x)
        return outputs


NETWORK = Mlp
