"""The baseline that ignores the sample: a table of outputs by scale and drug."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from oncofed.models.inputs import Inputs
from oncofed.models.network import Network
from oncofed.models.noise import Noise


class ByDrug(nn.Module):
    def __init__(self, size: list[int]) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.empty(size))

    def forward(self, inputs: Inputs, noise: Noise | None = None) -> Tensor:
        assert inputs.drugs is not None
        return self.table[inputs.scales, inputs.drugs.clamp_max(self.table.shape[1] - 1)]


def by_drug(table: NDArray[Any]) -> Network:
    """From scales x drugs x outputs. The last drug stands for all that are not listed."""
    weights = {"table": table.astype(np.float32)}
    return Network(kind="by-drug", shape={"size": list(table.shape)}, weights=weights)


NETWORK = ByDrug
