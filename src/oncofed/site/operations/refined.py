"""What REFINED maps and exact forest leaves need from a site."""

from typing import Any, Literal

import torch

from oncofed.errors import Refusal
from oncofed.learning import leaves
from oncofed.learning.local import precision
from oncofed.models.network import Network
from oncofed.models.networks.refined_drf import RefinedForest
from oncofed.models.tensors import tensor
from oncofed.records import Array
from oncofed.site.operations.local_training import OfRecipe, rounds_of
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.recipes import Recipe
from oncofed.study.schema import Study


class FeatureDistances(Request):
    """For each two features, or each two drug descriptors, their squared difference summed over
    the training samples. REFINED lays out its images by these."""

    release = Release.SUM
    of: Literal["samples", "descriptors"]

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 2 * sum(recipe.images for recipe in study.candidates())

    def perform(self, site: Workspace) -> dict[str, Any]:
        examples = site.training()
        x, rows = examples.inputs.samples, examples.inputs.rows
        if self.of == "descriptors":
            if examples.inputs.descriptors is None:
                raise Refusal("The study has no drug descriptors.")
            x, rows = examples.inputs.descriptors, examples.inputs.drugs
        # A row counts once a response, so that dealing pairs to sites changes nothing.
        counted = x if rows is None else x * torch.bincount(rows, minlength=len(x))[:, None]
        products = x.T @ counted
        lengths = products.diagonal()
        return {"squares": lengths + lengths[:, None] - 2 * products, "count": len(examples)}


def _exact(study: Study) -> list[Recipe]:
    return [recipe for recipe in study.candidates() if recipe.exact_leaves]


class Route(OfRecipe):
    """The site works out which leaves of a forest its training samples reach, and keeps that."""

    release = Release.STAYS
    network: Network

    @classmethod
    def allowance(cls, study: Study) -> int:
        return sum(rounds_of(study, recipe) for recipe in _exact(study))

    def perform(self, site: Workspace) -> None:
        self.check(site, self.network)
        examples, forest = self.examples(site), self.network.build()
        if not isinstance(forest, RefinedForest):
            raise Refusal("The request's network is not a forest.")
        with precision(self.recipe):
            site.kept["routes"] = leaves.log_reach(forest, examples), examples.targets[:, 0]


class LeafSums(Request):
    """For each leaf of a forest, the weight of the training responses that it explains, and their
    weighted sum and sum of squares."""

    release = Release.SUM
    mean: Array
    variance: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return sum(rounds_of(study, recipe) * recipe.leaf_iterations for recipe in _exact(study))

    def perform(self, site: Workspace) -> dict[str, Any]:
        reach, y = site.need("routes")
        return {"sums": leaves.leaf_sums(reach, y, tensor(self.mean), tensor(self.variance))}
