"""Classes as clouds of one shape around their means, in the features that separate them best."""

import torch
from torch import Tensor

from oncofed.models.tensors import tensor
from oncofed.records import Array, Record


class Discriminant(Record):
    columns: Array
    """Positions among the model's features."""
    centre: Array
    whitening: Array
    """Columns x columns. After it, samples of one class vary alike in every direction."""
    means: Array
    """Classes x columns, centred and whitened."""

    def whitened(self, values: Tensor) -> Tensor:
        """`values` holds only the chosen columns."""
        return (values - tensor(self.centre)) @ tensor(self.whitening)

    def squared_distances(self, whitened: Tensor) -> Tensor:
        """Samples x classes."""
        return torch.cdist(whitened.double(), tensor(self.means).double()).square().float()
