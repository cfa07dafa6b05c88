"""The operations of recipes in which sites train and the coordinator averages."""

from functools import partial
from typing import Any

import numpy as np
import torch
from pydantic import Field

from oncofed.data.keys import keys_of
from oncofed.errors import Refusal
from oncofed.learning import row_span
from oncofed.learning.algorithms import Descend, Tensors, algorithm_of
from oncofed.learning.examples import Examples
from oncofed.learning.local import LocalTraining
from oncofed.learning.task import Objective
from oncofed.models.architecture import follows
from oncofed.models.network import Network
from oncofed.models.packing import Packing
from oncofed.models.tensors import array, tensor
from oncofed.records import Arrays
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.recipes import Recipe
from oncofed.study.schema import Study

MOST_DRUGS = 50
"""Networks trained one a drug, at most, in a study that does not list its drugs."""


def rounds_of(study: Study, recipe: Recipe) -> int:
    """The most rounds of local training that one point of the grid takes."""
    networks = len(study.drugs or ()) or MOST_DRUGS if recipe.per_drug else 1
    return recipe.local * recipe.rounds * networks


def rate_of(recipe: Recipe, cuts: int) -> float:
    return recipe.learning_rate * 0.1**cuts


class OfRecipe(Request):
    """A request about one point of the study's grid."""

    recipe: Recipe
    drug: int | None = None
    """With one network a drug: which."""

    def examples(self, site: Workspace, validation: bool = False) -> Examples:
        return self.among(site.training(), validation)

    def among(self, examples: Examples, validation: bool = False) -> Examples:
        chosen = (examples.places < self.recipe.validation) == validation
        if self.drug is not None:
            chosen &= examples.inputs.drugs == self.drug
        return examples if chosen.all() else examples.take(chosen)

    def check(self, site: Workspace, network: Network | None = None) -> None:
        """Refuse settings that the steward did not approve."""
        recipe = self.recipe
        if not recipe.local or recipe not in site.study.candidates():
            raise Refusal("The request's training settings are not those of the study.")
        if (self.drug is not None) != recipe.per_drug:
            raise Refusal("The request and the study differ on having one network a drug.")
        if network is not None and not follows(network, recipe):
            raise Refusal("The request's network is not that of the study.")


class TrainLocally(OfRecipe):
    """The site trains the model on its training samples. The change in the model's weights, the
    loss and the number of samples are summed."""

    release = Release.SUM
    network: Network
    state: Arrays = {}
    """What the algorithm sends besides the model."""
    loop: int
    round: int = Field(ge=0)
    cuts: int = Field(0, ge=0)
    """How often the plateau schedule has cut the rate."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return sum(rounds_of(study, recipe) for recipe in study.candidates())

    def perform(self, site: Workspace) -> dict[str, Any]:
        self.check(site, self.network)
        recipe, examples, rate = self.recipe, self.examples(site), rate_of(self.recipe, self.cuts)
        module = self.network.build()
        statistics = Packing.statistics(module)
        before = statistics.pack(module.state_dict())
        # A copy of each: to autograd, a change in one view of a vector is a change in them all.
        copies = {name: part.clone() for name, part in statistics.unpack(before).items()}
        module.load_state_dict(copies, strict=False, assign=True)
        x = Packing.parameters(module).pack(module.state_dict())

        seed = round_seed(site.study.seed, site.name, self.round, self.drug)
        training = LocalTraining(site.task, recipe, rate, seed, self._recall(site))
        descend: Descend = partial(training.descend, module, examples, x)
        if row_span.pays(self.network, recipe, len(site.training().inputs.samples)):
            if "row span" not in site.kept:
                site.kept["row span"] = row_span.RowSpan.of(site.training())
            span = site.kept["row span"]
            descend = partial(span.descend, training, self.network, self.among(span.examples), x)
        state = {name: tensor(value) for name, value in self.state.items()}
        terms = algorithm_of(recipe, rate).site_step(descend, state, training.own)
        if training.own:
            kept = {name: array(value) for name, value in training.own.items()}
            site.memory.keep(self.loop, self.round + 1, kept)

        weight = len(examples) if recipe.weighted else min(1, len(examples))
        terms["statistics"] = statistics.pack(copies) - before
        sums = {name: term.mul_(weight) for name, term in terms.items()}
        return sums | {"weight": weight, "loss": training.loss, "count": len(examples)}

    def _recall(self, site: Workspace) -> Tensors:
        recipe, kept = self.recipe, site.memory.recall(self.loop, self.round) or {}
        moments = recipe.keep_optimiser and recipe.optimiser == "adam"
        if self.round and not kept and (moments or recipe.algorithm == "scaffold"):
            raise Refusal("What the site kept from the last round is gone. Start the study afresh.")
        return {name: tensor(value) for name, value in kept.items()}


class ValidateRound(OfRecipe):
    """The loss of a round's model, summed over the site's validation samples."""

    release = Release.SUM
    network: Network

    @classmethod
    def allowance(cls, study: Study) -> int:
        return sum(rounds_of(study, recipe) for recipe in study.candidates() if recipe.validation)

    def perform(self, site: Workspace) -> dict[str, Any]:
        self.check(site, self.network)
        examples, loss = self.examples(site, validation=True), 0.0
        if len(examples):
            outputs = self.network.outputs(examples.inputs)[None]
            everyone = torch.ones(outputs.shape[:2], dtype=torch.bool, device=outputs.device)
            loss = float(site.task.loss(outputs, examples, everyone, Objective()))
        return {"loss": loss, "count": len(examples)}


def round_seed(seed: int, site: str, round: int, drug: int | None = None) -> int:
    """Decides a round's batches and dropout, so that a repeated round is the same round."""
    return int(keys_of([f"{seed} {site} {round} {drug}"])[0] >> np.uint64(1))
