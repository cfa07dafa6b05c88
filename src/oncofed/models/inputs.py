"""What a network is given."""

from typing import NamedTuple

import torch
from torch import Tensor


class Inputs(NamedTuple):
    """An example is a sample or, in drug studies, a pair of a sample and a drug."""

    samples: Tensor
    """Prepared features, samples x features."""
    rows: Tensor | None = None
    """Each pair's row of `samples`."""
    drugs: Tensor | None = None
    """Each pair's drug: its position in the model's list, or its row of `descriptors`."""
    descriptors: Tensor | None = None
    """Prepared drug features, drugs x descriptors."""
    scales: Tensor | None = None
    """Each pair's response scale: its position in the outcome's list."""

    def take(self, examples: Tensor) -> Inputs:
        if self.rows is None or self.drugs is None:
            # Several times quicker than indexing.
            chosen = examples.nonzero()[:, 0] if examples.dtype == torch.bool else examples
            return self._replace(samples=self.samples.index_select(0, chosen))
        scales = None if self.scales is None else self.scales[examples]
        return self._replace(rows=self.rows[examples], drugs=self.drugs[examples], scales=scales)
