"""Dropout and input noise keyed by example and round, so that neither depends on the partition."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from torch import Tensor

from oncofed.data.keys import Keys, mix
from oncofed.models.tensors import tensor

# Each example reads a window of one fixed table at a place of its own: a copy, instead of a
# generator for every example.
_PLACES = 1 << 18


@dataclass(frozen=True)
class Noise:
    keys: Keys
    """One key an example, already mixed with the seed and the round."""

    @classmethod
    def of_round(cls, keys: Keys, seed: int, round: int) -> Self:
        return cls(mix(keys, (seed << 24) + round + 1))

    def dropout(self, values: Tensor, rate: float, layer: int) -> Tensor:
        """`values` is examples x width, or examples x members x width: members share the draw."""
        if not rate:
            return values
        factors = self._windows(values.shape[-1], rate, 2 * layer)
        return values * (factors[:, None] if values.dim() == 3 else factors)

    def jitter(self, values: Tensor, deviation: float, layer: int) -> Tensor:
        if not deviation:
            return values
        return values.add(self._windows(values.shape[-1], None, 2 * layer + 1), alpha=deviation)

    def _windows(self, width: int, rate: float | None, salt: int) -> Tensor:
        places = (mix(self.keys, salt + 1) % np.uint64(_PLACES)).astype(np.int64)
        return _table(width, rate).index_select(0, tensor(places))


@lru_cache(maxsize=8)
def _table(width: int, rate: float | None) -> Tensor:
    """Every window of standard normal draws, or of dropout factors at this rate."""
    generator, size = np.random.default_rng(0), _PLACES + width
    if rate is None:
        draws = generator.standard_normal(size, np.float32)
    else:
        draws = ((generator.random(size) >= rate) / (1 - rate)).astype(np.float32)
    return tensor(draws).unfold(0, width, 1)
