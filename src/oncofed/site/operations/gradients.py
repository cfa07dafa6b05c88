"""The default recipe's operations: products for a projection, gradients and validation losses."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from oncofed.learning.examples import Examples, Scored
from oncofed.learning.task import Objective
from oncofed.models.network import Network
from oncofed.models.noise import Noise
from oncofed.models.products import row_products
from oncofed.models.tensors import tensor
from oncofed.records import Array, Record
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study

# Rounds that the linear model may take: to choose its penalty, and then on all the features.
TUNING_ROUNDS, WIDENING_ROUNDS = 24, 12


def fits(study: Study) -> int:
    """How many models the study trains by summed gradients."""
    return sum(not recipe.local for recipe in study.candidates())


class Trainee(Record):
    """A network whose members are candidates x folds; each member leaves out its fold."""

    network: Network
    folds: Array
    """Rows of (from, below) in `Examples.places`. An empty interval leaves nothing out."""
    projected: bool = False

    def examples(self, site: Workspace) -> Examples:
        examples: Examples = site.need("projected") if self.projected else site.training()
        return examples

    def held_out(self, site: Workspace) -> tuple[Tensor, Tensor]:
        """Which examples are in a fold, and each candidate's outputs for those."""
        examples, folds = self.examples(site), tensor(self.folds)
        chosen = examples.held_out(folds).any(0)
        examples = examples if chosen.all() else examples.take(chosen)
        if self.network.shape.get("members", 1) == 1:
            return chosen, self.network.outputs(examples.inputs)[None]
        with torch.no_grad():
            outputs = self.network.build()(examples.inputs).unflatten(0, (-1, len(folds)))
        return chosen, (outputs * examples.held_out(folds)[..., None]).sum(1)


class Products(Request):
    """Sums of products of training samples' features, from which their covariance, or its
    leading directions, follow."""

    release = Release.SUM
    vectors: Array | None = None
    """Gives X'X times these; X'X itself if absent."""
    projected: bool = False

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 4 * len(study.candidates())

    def perform(self, site: Workspace) -> dict[str, Any]:
        inputs = (site.need("projected") if self.projected else site.training()).inputs
        x = inputs.samples
        right = x if self.vectors is None else row_products(x, tensor(self.vectors).T)
        if inputs.rows is not None:
            # A sample counts once a response, so that dealing pairs to sites changes nothing.
            right = right * torch.bincount(inputs.rows, minlength=len(x))[:, None]
        products = row_products(right.T, x.T).T
        return {"products": products.double() if self.vectors is None else products}


class Project(Request):
    """The site receives the directions onto which it projects its training samples."""

    release = Release.STAYS
    basis: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return fits(study)

    def perform(self, site: Workspace) -> None:
        examples = site.training()
        projected = row_products(examples.inputs.samples, tensor(self.basis).T)
        inputs = examples.inputs._replace(samples=projected)
        site.kept["projected"] = replace(examples, inputs=inputs)


class Gradient(Request):
    """The loss and its gradient, summed over the site's training samples."""

    release = Release.SUM
    trainee: Trainee
    objective: Objective = Objective()
    round: int | None = None
    """Keys dropout and noise; without it there is none."""
    with_validation: bool = False

    @classmethod
    def allowance(cls, study: Study) -> int:
        return sum(
            recipe.rounds + TUNING_ROUNDS + WIDENING_ROUNDS
            for recipe in study.candidates()
            if not recipe.local
        )

    def perform(self, site: Workspace) -> dict[str, Any]:
        examples, module = self.trainee.examples(site), self.trainee.network.build()
        noise = None
        if self.round is not None:
            noise = Noise.of_round(examples.keys, site.study.seed, self.round)
        outputs = module(examples.inputs, noise)
        outputs = outputs if outputs.dim() == 3 else outputs[None]
        included = ~examples.held_out(tensor(self.trainee.folds))
        included = included.repeat(len(outputs) // len(included), 1)
        loss = site.task.loss(outputs, examples, included, self.objective)
        sums = gradient_sums(module, loss, included)
        if self.with_validation:
            chosen, held_out = self.trainee.held_out(site)
            sums |= _validation_sums(site, chosen, held_out)
        return sums


class ValidationLoss(Request):
    """The loss of candidate models, summed over the site's validation samples."""

    release = Release.SUM
    trainees: list[Trainee]
    mixtures: Array
    """Mixtures x candidates: each row weights the trainees' candidates' outputs."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 2 * len(study.candidates())

    def perform(self, site: Workspace) -> dict[str, Any]:
        return _validation_sums(site, *_mixed(site, self.trainees, self.mixtures))


class ScoreValidation(Request):
    """The site scores its validation samples with the chosen model, and keeps the scores."""

    release = Release.STAYS
    trainees: list[Trainee]
    mixture: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 1

    def perform(self, site: Workspace) -> None:
        chosen, outputs = _mixed(site, self.trainees, self.mixture[None])
        site.kept["validation scores"] = Scored(outputs[0], _validation_examples(site, chosen))


def gradient_sums(module: nn.Module, loss: Tensor, included: Tensor) -> dict[str, Tensor]:
    """Each weight's gradient, with each member's `loss` and `count` of included examples."""
    weights = dict(module.named_parameters())
    gradients = torch.autograd.grad(loss.sum(), list(weights.values()))
    return dict(zip(weights, gradients, strict=True)) | {"loss": loss, "count": included.sum(1)}


def _mixed(site: Workspace, trainees: list[Trainee], mixtures: Array) -> tuple[Tensor, Tensor]:
    chosen, outputs = zip(*(trainee.held_out(site) for trainee in trainees), strict=True)
    return chosen[0], torch.tensordot(tensor(mixtures).float(), torch.cat(outputs), dims=1)


def _validation_examples(site: Workspace, chosen: Tensor) -> Examples:
    """For their targets and keys, so the smaller copy of their inputs will do."""
    return (site.kept.get("projected") or site.training()).take(chosen)


def _validation_sums(site: Workspace, chosen: Tensor, outputs: Tensor) -> dict[str, Tensor]:
    examples = _validation_examples(site, chosen)
    everyone = torch.ones(outputs.shape[:2], dtype=torch.bool, device=outputs.device)
    loss = site.task.loss(outputs, examples, everyone, Objective())
    return {"validation loss": loss, "validation count": chosen.sum()}
