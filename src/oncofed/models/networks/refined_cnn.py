"""The REFINED CNN (Bazgir et al. 2020; Nolte et al. 2023), of one image or of two."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from oncofed.models.images import Arm, Convolutions
from oncofed.models.inputs import Inputs
from oncofed.models.layers import Dense, DropoutAfter, Norm, dropout_rates


class RefinedCnn(nn.Module):
    """Arms, joined drug first; the trunk; dense layers. A drug without descriptors has no image,
    and joins after the trunk as one of `drugs`."""

    examples_at_once = 128
    eps = 1e-3

    def __init__(
        self,
        inputs: int,
        outputs: int,
        hidden: Sequence[int],
        dropout: float,
        dropout_after: DropoutAfter,
        filters: Sequence[int],
        kernel: int,
        stride: int,
        trunk: Sequence[int],
        norm_momentum: float,
        descriptors: int = 0,
        drugs: int = 0,
    ) -> None:
        super().__init__()
        self.drugs, norm = drugs, (norm_momentum, self.eps)
        arms = {
            name: Arm(features, filters, kernel, stride, *norm)
            for name, features in {"descriptors": descriptors, "samples": inputs}.items()
            if features
        }
        self.arms = nn.ModuleDict(arms)
        joined = sum(arm.convolutions.width for arm in arms.values())
        self.trunk = Convolutions((1, joined), trunk, (1, 5), 3, *norm)
        widths = [self.trunk.width + drugs, *hidden]
        self.layers = nn.ModuleList(Dense(*pair, bias=False) for pair in pairwise(widths))
        self.layers.append(Dense(widths[-1], outputs))
        self.norms = nn.ModuleList(Norm(width, *norm) for width in hidden)
        self.rates = dropout_rates(widths, dropout, dropout_after)

    def initialise(self) -> None:
        for layer in self.layers:
            assert isinstance(layer, Dense)
            layer.initialise()

    def forward(self, inputs: Inputs, noise: None = None) -> Tensor:
        tables = {
            "descriptors": (inputs.descriptors, inputs.drugs),
            "samples": (inputs.samples, inputs.rows),
        }
        x = torch.cat([arm(*tables[name]) for name, arm in self.arms.items()], dim=1)
        x = functional.dropout(self.trunk(x[:, None]), self.rates[0], self.training)
        if self.drugs:
            assert inputs.drugs is not None
            x = torch.cat([x, functional.one_hot(inputs.drugs, self.drugs).to(x.dtype)], dim=1)
        *hidden, last = self.layers
        for layer, norm, rate in zip(hidden, self.norms, self.rates[1:], strict=True):
            x = functional.dropout(norm(layer(x)).relu_(), rate, self.training)
        outputs: Tensor = last(x)
        return outputs


NETWORK = RefinedCnn
