"""Layers that the published networks share.

They start empty: most networks are built only to receive weights, and drawing 57 million numbers
first would take longer than using them. `initialise` fills them as PyTorch would.
"""

from collections.abc import Sequence
from typing import Literal

from torch import nn

DropoutAfter = Literal["each", "last"]


class Dense(nn.Linear):
    def reset_parameters(self) -> None:
        pass

    def initialise(self, deviation: float | None = None) -> None:
        if deviation is None:
            super().reset_parameters()
        else:
            nn.init.normal_(self.weight, std=deviation)
            nn.init.constant_(self.bias, deviation)


def dropout_rates(hidden: Sequence[int], rate: float, after: DropoutAfter) -> list[float]:
    return [rate if after == "each" or at == len(hidden) - 1 else 0 for at in range(len(hidden))]
