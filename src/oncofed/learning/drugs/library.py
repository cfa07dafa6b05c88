"""A site's training compounds. Fingerprints are kept sparse, which saves 98% of the arithmetic."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from oncofed.models.noise import Noise
from oncofed.models.products import row_products

_FINGERPRINT_DROPOUT, _TABLE_DROPOUT = 0.6, 0.2


class Library:
    def __init__(self, descriptors: Tensor, counted: Tensor) -> None:
        self.other = (~counted).nonzero()[:, 0]
        self.dense = descriptors[:, self.other]
        # Beside a fingerprint stand only a few properties, and none of them can be spared.
        self.dense_dropout = 0 if counted.any() else _TABLE_DROPOUT
        self.rows, self.columns = ((descriptors != 0) & counted).nonzero().T.contiguous()
        self.values = descriptors[self.rows, self.columns]
        self.row_starts = _starts(self.rows, len(descriptors))
        self.places = torch.arange(len(self.rows), device=counted.device)
        self.places -= self.row_starts[self.rows]
        self.by_column = self.columns.argsort(stable=True)
        self.rows_by_column = self.rows[self.by_column]
        self.column_starts = _starts(self.columns, len(counted))

    def times(self, weights: Tensor, noise: Noise | None = None) -> Tensor:
        """Descriptors times weights, with dropout where there is `noise`: one key a compound."""
        values, dense = self.values, self.dense
        if noise:
            dense = noise.dropout(dense, self.dense_dropout, 2)
        if noise and len(values):
            ones = values.new_ones(1, int(self.places.max()) + 1)
            values = values * noise.dropout(ones, _FINGERPRINT_DROPOUT, 0)[self.rows, self.places]
        result: Tensor = _Product.apply(weights, self, values, dense)
        return result


class _Product(torch.autograd.Function):
    """PyTorch's own gradient of a bag sorts the entries anew in every round."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, library: Library, values: Tensor, dense: Tensor) -> Any:
        ctx.kept = library, values, dense
        sums = _bags(library.columns, weights, library.row_starts, values)
        return sums.addmm_(dense, weights[library.other])

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, None, None, None]:
        library, values, dense = ctx.kept
        values = values[library.by_column]
        gradient = _bags(library.rows_by_column, outer, library.column_starts, values)
        gradient[library.other] = row_products(dense.T, outer.T)
        return gradient, None, None, None


def _bags(entries: Tensor, table: Tensor, starts: Tensor, values: Tensor) -> Tensor:
    return embedding_bag(entries, table.detach(), starts, mode="sum", per_sample_weights=values)


def _starts(groups: Tensor, count: int) -> Tensor:
    sizes = groups.bincount(minlength=count)
    return sizes.cumsum(0) - sizes
