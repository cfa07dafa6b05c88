"""The operations of the default model of compounds that are held out."""

from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from oncofed.data.keys import Keys
from oncofed.learning.drugs.library import Library
from oncofed.learning.examples import Examples
from oncofed.models.inputs import Inputs
from oncofed.models.network import Network
from oncofed.models.networks.compound import Compound
from oncofed.models.noise import Noise
from oncofed.models.products import row_products
from oncofed.models.tensors import array, tensor
from oncofed.records import Array
from oncofed.site.operations.gradients import gradient_sums
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.recipes import Recipe
from oncofed.study.schema import Study

# In standard deviations. Screens hold a few wild values, such as ones in another unit.
_OUTLYING = 1.5


def _recipes(study: Study) -> list[Recipe]:
    return [one for one in study.candidates() if study.hold_out == "drugs" and not one.local]


class _Arranged(NamedTuple):
    library: Library
    keys: Keys
    """One a compound."""
    inputs: Inputs


def _descriptors(examples: Examples) -> tuple[Tensor, Tensor]:
    assert examples.inputs.descriptors is not None and examples.inputs.drugs is not None
    return examples.inputs.descriptors, examples.inputs.drugs


class CompoundTotals(Request):
    """The number of training compounds, and their descriptors summed over training responses."""

    release = Release.SUM

    @classmethod
    def allowance(cls, study: Study) -> int:
        return len(_recipes(study))

    def perform(self, site: Workspace) -> dict[str, Any]:
        table, drugs = _descriptors(site.training())
        total = drugs.bincount(minlength=len(table)).float() @ table
        return {"compounds": site.training().unit_count(), "descriptors": total.double()}


class ArrangeCompounds(Request):
    """The site sets out its training compounds, and projects its samples onto given directions."""

    release = Release.STAYS
    directions: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return len(_recipes(study))

    def perform(self, site: Workspace) -> None:
        examples = site.training()
        table, drugs = _descriptors(examples)
        keys = np.zeros(len(table), np.uint64)
        keys[array(drugs)] = examples.units
        samples = row_products(examples.inputs.samples, tensor(self.directions))
        library = Library(table, tensor(site.task.outcome.values["counted"]))
        site.kept["compounds"] = _Arranged(library, keys, examples.inputs._replace(samples=samples))


class CompoundGradient(Request):
    """The loss of a model of compounds and its gradient, summed over training responses."""

    release = Release.SUM
    network: Network
    folds: Array
    """What each member leaves out."""
    dropout: float
    round: int

    @classmethod
    def allowance(cls, study: Study) -> int:
        return sum(recipe.rounds for recipe in _recipes(study))

    def perform(self, site: Workspace) -> dict[str, Any]:
        library, keys, inputs = site.need("compounds")
        examples, module = site.training(), cast(Compound, self.network.build())
        noise = Noise.of_round(keys, site.study.seed, self.round)
        parts = module.parts(library.times(module.hidden, noise), inputs, noise, self.dropout)
        included = ~examples.held_out(tensor(self.folds))
        truth = examples.targets[:, 0].expand(included.shape)
        loss = (2 * huber_loss(parts.sum(2), truth, "none", _OUTLYING) * included).sum(1)
        return gradient_sums(module, loss, included)


class CompoundValidation(Request):
    """Sums of products of the validation responses and the parts of their predictions."""

    release = Release.SUM
    network: Network
    folds: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return len(_recipes(study))

    @torch.no_grad()
    def perform(self, site: Workspace) -> dict[str, Any]:
        library, _, inputs = site.need("compounds")
        examples, module = site.training(), cast(Compound, self.network.build())
        members, held_out = examples.held_out(tensor(self.folds)).nonzero().T
        parts = module.parts(library.times(module.hidden), inputs)[members, held_out]
        terms = torch.cat([parts, examples.targets[held_out]], dim=1).double()
        return {"products": terms.T @ terms, "count": len(terms)}
