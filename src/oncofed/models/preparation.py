"""Preprocessing, fitted from sums over training samples and frozen into the model.

Each sample is prepared by itself, so it gets the same answer alone as in any batch.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from oncofed.data.cohort import Cohort
from oncofed.data.names import positions
from oncofed.models.covariates import Covariate
from oncofed.models.tensors import DEVICE, tensor
from oncofed.records import Array, Arrays, Record

_BLOCK_VALUES = 1 << 19  # a block of samples stays in the processor's cache


class Preparation(Record):
    """Arrays are platforms x features unless stated."""

    features: list[str]
    platforms: list[str]
    centre: Array
    gain: Array
    """One over the scale; zero for a feature that the platform lacks."""
    undetected: Array
    """What a missing value becomes. A feature that was not measured becomes zero, the mean."""
    clip: float | None = None
    anchors: Array | None = None
    """The features whose median distance from `reference` is a sample's level."""
    reference: Array | None = None
    """Platforms x anchors."""
    site_effects: Arrays = {}
    """By site, what batch correction subtracts from each standardised feature."""
    covariates: list[Covariate] = []
    usual_values: list[float] = []
    """By platform, the mean number of features with a value in a training sample."""
    usual_magnitude: list[float] = []
    """By platform, the root mean square of the larger raw values: the check on a file's scale."""

    @classmethod
    def unscaled(cls, features: list[str], platforms: list[str]) -> Preparation:
        zeros = np.zeros((len(platforms), len(features)), np.float32)
        return cls(
            features=features, platforms=platforms, centre=zeros, gain=zeros + 1, undetected=zeros
        )

    @property
    def inputs(self) -> list[str]:
        """The names of a network's inputs."""
        return self.features + [covariate.name for covariate in self.covariates]

    def platform_of(self, cohort: Cohort) -> NDArray[np.int64]:
        """A baseline that knows only its own site's platform treats every sample as such."""
        which, names = pd.factorize(cohort.platforms)
        return np.asarray(np.array(positions(names, self.platforms), np.int64).clip(0)[which])

    def apply(self, cohort: Cohort, rows: NDArray[Any], site: str | None = None) -> Tensor:
        """The network's inputs for the samples at these positions."""
        width = len(self.features)
        prepared = torch.empty(len(rows), len(self.inputs), device=DEVICE)
        absent = tensor(pd.Index(cohort.features).get_indexer(self.features) < 0)
        undetected = tensor(self.undetected).masked_fill(absent, 0)
        platform = tensor(self.platform_of(cohort)[rows])
        for part, z in self.standardised(cohort, rows, site):
            fill = _by_platform(undetected, platform[part])
            if cohort.measured is not None:
                fill = fill * self._aligned(cohort, cohort.measured[rows[part]], False)
            torch.where(z.isnan(), fill, z, out=prepared[part, :width])
        for at, covariate in enumerate(self.covariates, start=width):
            values = covariate.standardised(cohort.sheet.iloc[rows])
            prepared[:, at] = tensor(np.nan_to_num(values))
        return prepared

    def standardised(
        self, cohort: Cohort, rows: NDArray[Any], site: str | None = None
    ) -> Iterator[tuple[slice, Tensor]]:
        """Blocks of `rows` with their z-scores, NaN where there is no value."""
        platform = tensor(self.platform_of(cohort)[rows])
        centre, gain = tensor(self.centre), tensor(self.gain)
        for part, values in self.blocks(cohort, rows):
            if self.anchors is not None:
                values -= self.levels(values, platform[part])[:, None]
            values -= _by_platform(centre, platform[part])
            values *= _by_platform(gain, platform[part])
            if site in self.site_effects:
                values -= tensor(self.site_effects[site])
            yield part, values if self.clip is None else values.clamp_(-self.clip, self.clip)

    def levels(self, values: Tensor, platform: Tensor) -> Tensor:
        """Measured against a reference, so that which proteins were missed does not matter."""
        assert self.anchors is not None and self.reference is not None
        shifts = values[:, tensor(self.anchors)] - tensor(self.reference)[platform]
        return shifts.nanmedian(dim=1).values.nan_to_num()

    def blocks(self, cohort: Cohort, rows: NDArray[Any]) -> Iterator[tuple[slice, Tensor]]:
        """Blocks of `rows` with a copy of their raw values, in the order of `features`."""
        columns = tensor(pd.Index(cohort.features).get_indexer(self.features))
        step = max(1, _BLOCK_VALUES // max(1, len(cohort.features), len(self.features)))
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            yield part, _gather(cohort.values[rows[part]], columns, torch.nan)

    def _aligned(self, cohort: Cohort, block: NDArray[Any], absent: float) -> Tensor:
        return _gather(block, tensor(pd.Index(cohort.features).get_indexer(self.features)), absent)


def _gather(block: NDArray[Any], columns: Tensor, absent: float) -> Tensor:
    """The block's columns at these positions, and `absent` at position -1."""
    padded = torch.nn.functional.pad(tensor(block), (1, 0), value=absent)
    return padded.gather(1, (columns + 1).expand(len(block), -1))


def _by_platform(table: Tensor, platform: Tensor) -> Tensor:
    return table if len(table) == 1 else table[platform]
