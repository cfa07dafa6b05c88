"""What a network is given."""

from typing import NamedTuple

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

    def take(self, examples: Tensor) -> "Inputs":
        if self.rows is None or self.drugs is None:
            return self._replace(samples=self.samples[examples])
        scales = None if self.scales is None else self.scales[examples]
        return self._replace(rows=self.rows[examples], drugs=self.drugs[examples], scales=scales)
