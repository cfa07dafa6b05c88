"""SGD on a site with far fewer samples than features, in the span of its rows.

The first layer's gradient is a combination of the site's rows. With an orthonormal basis Q of
them, the loop trains W Q on the inputs X Q instead of W on X, and ends at the same model. Outside
the span only decay and the algorithm's shift move W, alike in every direction: there W becomes
alpha W + beta shift. Two more inputs, always zero, have the loop itself work out alpha and beta.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from oncofed.learning.examples import Examples
from oncofed.learning.local import LocalTraining
from oncofed.models.network import Network
from oncofed.models.networks.mlp import FIRST_LAYER, Mlp
from oncofed.models.packing import Packing
from oncofed.models.products import row_products
from oncofed.records import Json
from oncofed.study.recipes import Recipe


def pays(network: Network, recipe: Recipe, samples: int) -> bool:
    """Whether the span gives the same model, for less arithmetic."""
    shape = network.shape
    plain = network.kind == "mlp" and not (shape.get("descriptors") or shape.get("drugs"))
    # A change of basis costs as much as one epoch at full width.
    cheaper = samples * recipe.epochs < 0.8 * shape["inputs"] * (recipe.epochs - 1)
    return plain and recipe.optimiser == "sgd" and samples > 0 and cheaper


@dataclass(frozen=True)
class RowSpan:
    basis: Tensor
    """Features x samples."""
    examples: Examples
    """With each sample's coordinates, and the two zeros, for its features."""

    @classmethod
    def of(cls, examples: Examples) -> Self:
        basis, triangle = torch.linalg.qr(examples.inputs.samples.T)
        inputs = examples.inputs._replace(samples=functional.pad(triangle.T, (0, 2)).contiguous())
        return cls(basis, replace(examples, inputs=inputs))

    def descend(
        self,
        training: LocalTraining,
        network: Network,
        examples: Examples,
        x: Tensor,
        mu: float = 0,
        shift: Tensor | None = None,
    ) -> tuple[Tensor, float]:
        """As `LocalTraining.descend`, for some of this span's `examples`."""
        shape: Json = network.shape | {"inputs": self.basis.shape[1] + 2}
        narrow = Mlp(**shape)
        wide, inner = Packing.parameters(Mlp(**network.shape)), Packing.parameters(narrow)

        def enter(vector: Tensor, tracers: tuple[int, int]) -> Tensor:
            parts = wide.unpack(vector)
            first = row_products(parts[FIRST_LAYER], self.basis.T)
            extra = first.new_tensor(tracers).expand(len(first), 2)
            return inner.pack(parts | {FIRST_LAYER: torch.cat([first, extra], dim=1)})

        start, push = enter(x, (1, 0)), None if shift is None else enter(shift, (0, 1))
        moved, steps = training.descend(narrow, examples, start, mu, push)

        shrink, beta = inner.unpack(moved)[FIRST_LAYER][0, -2:].tolist()  # alpha - 1, and beta
        # Everywhere W changes as it does outside the span; the span's own change is the rest.
        change, rest = x * shrink, moved - shrink * start
        if shift is not None and push is not None:
            change.add_(shift, alpha=beta)
            rest.sub_(push, alpha=beta)
        changes = wide.unpack(change)
        for name, part in inner.unpack(rest).items():
            if name == FIRST_LAYER:
                changes[name].add_(row_products(part[:, :-2].contiguous(), self.basis))
            else:
                changes[name].add_(part)
        return change, steps
