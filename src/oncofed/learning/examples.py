"""A site's data as a task sees it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from oncofed.data.keys import Keys
from oncofed.models.inputs import Inputs
from oncofed.models.tensors import array


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    targets: Tensor
    """One entry or row an example; its task knows what it holds."""
    keys: Keys
    """Each example's own key, for noise that does not depend on the partition."""
    units: Keys
    """What is independent: the example's patient, or the compound or pair that is held out."""
    places: Tensor
    """Each unit's place in [0, 1). A validation fold is an interval of places."""
    samples: NDArray[Any]
    """Each example's position in the cohort."""

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, chosen: Tensor) -> Self:
        """The examples at these positions, or under this mask."""
        at = array(chosen)
        return replace(
            self,
            inputs=self.inputs.take(chosen),
            targets=self.targets[chosen],
            keys=self.keys[at],
            units=self.units[at],
            places=self.places[chosen],
            samples=self.samples[at],
        )

    def held_out(self, folds: Tensor) -> Tensor:
        """Folds x examples, from rows of (from, below)."""
        return (folds[:, :1] <= self.places) & (self.places < folds[:, 1:])

    def unit_count(self) -> int:
        return len(pd.unique(self.units))


class Scored(NamedTuple):
    """A model's outputs for some examples. They never leave the site one by one."""

    outputs: Tensor
    examples: Examples

    def take(self, chosen: Tensor) -> Scored:
        return Scored(self.outputs[chosen], self.examples.take(chosen))
