"""The default drug model's operations. They work on a table of samples x drugs, which has gaps."""

from dataclasses import dataclass, replace
from typing import Any, cast

import torch
from torch import Tensor

from oncofed.learning.drugs.pairs import PairTask
from oncofed.models.networks.multitask import interactions
from oncofed.models.products import row_products
from oncofed.models.tensors import DEVICE, tensor
from oncofed.records import Array
from oncofed.site.operations.gradients import fits
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study

FILLING_PASSES, FILLING_ROUNDS, CLASS_ROUNDS, KERNELS = 2, 8, 6, 4


def _fits(study: Study) -> int:
    listed = study.task.startswith("drug") and study.hold_out != "drugs"
    return listed * fits(study)


@dataclass(frozen=True)
class _Table:
    features: Tensor
    weights: Tensor
    """Each sample's, in products of features."""
    responses: Tensor
    """Samples x drugs, standardised by drug; zero in the gaps."""
    places: Tensor
    """Samples x drugs, as in `Examples.places`; NaN in the gaps."""
    measured: Tensor
    """Samples x drugs: neither a gap nor imputed."""

    def held_out(self, fold: Array) -> Tensor:
        return (float(fold[0]) <= self.places) & (self.places < float(fold[1]))

    def scored(self, fold: Array) -> Tensor:
        return self.held_out(fold) & self.measured

    def trained_on(self, fold: Array) -> Tensor:
        return (self.places < float(fold[0])) | (float(fold[1]) <= self.places)


def _table(site: Workspace) -> _Table:
    table: _Table = site.need("responses")
    return table


def _standardised(site: Workspace) -> Tensor:
    """Each training response, in standard deviations from its drug's mean."""
    examples, units = site.training(), site.task.outcome.values
    drugs = examples.inputs.drugs
    level, width = (tensor(units[name]).float()[drugs] for name in ("level", "width"))
    return (examples.targets[:, -1] - level) / width.clamp_min(1e-6)


class TabulateResponses(Request):
    """The site sets out its training responses by sample and drug."""

    release = Release.STAYS

    @classmethod
    def allowance(cls, study: Study) -> int:
        return _fits(study)

    def perform(self, site: Workspace) -> None:
        examples, drugs = site.training(), len(site.task.outcome.names["drugs"])
        inputs = examples.inputs
        responses = torch.zeros(len(inputs.samples), drugs, device=DEVICE)
        places = torch.full_like(responses, torch.nan, dtype=torch.float64)
        responses[inputs.rows, inputs.drugs] = _standardised(site)
        places[inputs.rows, inputs.drugs] = examples.places
        measured = torch.zeros_like(responses, dtype=torch.bool)
        imputed = cast(PairTask, site.task).pairs(site.cohort, test=False).responses["imputed"]
        measured[inputs.rows, inputs.drugs] = tensor(~imputed.to_numpy())
        # Where pairs are dealt a sample is at several sites, and its shares there must add up.
        share = (~places.isnan()).float().mean(1)
        weights = share if site.study.hold_out == "pairs" else torch.ones_like(share)
        site.kept["responses"] = _Table(inputs.samples, weights, responses, places, measured)


class CountResponses(Request):
    """The numbers of training samples and, for each validation fold, of responses to each drug."""

    release = Release.SUM
    folds: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return _fits(study)

    def perform(self, site: Workspace) -> dict[str, Any]:
        table = _table(site)
        counts = torch.stack([table.trained_on(fold).sum(0) for fold in self.folds])
        return {"samples": len(table.features), "responses": counts}


class SampleProducts(Request):
    """Sums of products of training samples' features, which give their leading directions."""

    release = Release.SUM
    vectors: Array
    """Rows. The answer is these times X'X."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 4 * _fits(study)

    def perform(self, site: Workspace) -> dict[str, Any]:
        table = _table(site)
        along = row_products(tensor(self.vectors), table.features) * table.weights
        return {"products": row_products(along, table.features.T)}


class Transform(Request):
    """The site receives directions onto which it projects its training samples, and pairs of them
    to multiply."""

    release = Release.STAYS
    directions: Array
    pairs: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 2 * _fits(study)

    def perform(self, site: Workspace) -> None:
        table = _table(site)
        coordinates = row_products(table.features, tensor(self.directions))
        terms = interactions(table.features, coordinates, tensor(self.pairs))
        site.kept["responses"] = replace(table, features=torch.cat([coordinates, terms], dim=1))


class FoldProducts(Request):
    """For each validation fold, sums of products of its samples' projected features."""

    release = Release.SUM
    folds: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return _fits(study) * (study.hold_out == "samples")

    def perform(self, site: Workspace) -> dict[str, Any]:
        table = _table(site)
        parts = (table.features[table.held_out(fold).any(1)].T for fold in self.folds)
        return {"products": torch.stack([part @ part.T for part in parts])}


class Residuals(Request):
    """For each drug, the sum over training samples of projected features times the errors of a
    linear model: its gradient."""

    release = Release.SUM
    coefficients: Array
    """Members x drugs x features."""
    folds: Array
    """What each member leaves out."""
    of_responses: bool = True
    """Otherwise the errors are against zero, which gives the curvature along `coefficients`."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return _fits(study) * (FILLING_PASSES * (FILLING_ROUNDS + 1) + 1)

    def perform(self, site: Workspace) -> dict[str, Any]:
        table, coefficients = _table(site), tensor(self.coefficients)
        fitted = row_products(coefficients.flatten(0, 1), table.features)
        errors = self.of_responses * table.responses.T - torch.unflatten(
            fitted, 0, coefficients.shape[:2]
        )
        errors *= torch.stack([table.trained_on(fold).T for fold in self.folds])
        sums = row_products(errors.flatten(0, 1), table.features.T)
        return {"sums": sums.view(coefficients.shape)}


class HeldOutErrors(Request):
    """The squared errors of candidate models, summed over the site's validation responses."""

    release = Release.SUM
    coefficients: Array
    """Folds x candidates x drugs x features."""
    drugs: Array
    """Those drugs' positions in the study's list."""
    folds: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return _fits(study) * (KERNELS + 1)

    def perform(self, site: Workspace) -> dict[str, Any]:
        table, drugs = _table(site), tensor(self.drugs)
        width = tensor(site.task.outcome.values["width"])[drugs]
        errors, count = torch.zeros(self.coefficients.shape[1], device=DEVICE).double(), 0
        for fold, coefficients in zip(self.folds, tensor(self.coefficients), strict=True):
            scored = table.scored(fold)[:, drugs]
            rows = scored.any(1)
            fitted = row_products(coefficients.flatten(0, 1), table.features[rows])
            misses = (
                torch.unflatten(fitted, 0, coefficients.shape[:2]) - table.responses[rows].T[drugs]
            )
            errors += (misses.square_() * scored[rows].T).sum(2).double() @ width**2
            count += int(scored.sum())
        return {"errors": errors, "count": count}


class ClassCurvature(Request):
    """For each drug, the gradient and curvature of the map from score to class, summed over the
    site's validation responses."""

    release = Release.SUM
    coefficients: Array
    """Folds x drugs x features."""
    folds: Array
    head: Array
    """Scales x drugs x classes x (bias, slope)."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return _fits(study) * CLASS_ROUNDS * (study.task == "drug-sensitivity")

    def perform(self, site: Workspace) -> dict[str, Any]:
        table, head = _table(site), tensor(self.head)
        scores, examples = torch.full_like(table.responses, torch.nan), site.training()
        for fold, coefficients in zip(self.folds, tensor(self.coefficients), strict=True):
            scores = torch.where(table.scored(fold), table.features @ coefficients.T, scores)
        examples = examples.take(scores[examples.inputs.rows, examples.inputs.drugs].isfinite())
        inputs, truth = examples.inputs, examples.targets[:, 0].long()
        score, cell = scores[inputs.rows, inputs.drugs].double(), (inputs.scales, inputs.drugs)
        x = torch.stack([torch.ones_like(score), score], dim=1)
        log_p = (head[cell] * x[:, None]).sum(2).log_softmax(1)
        p, classes = log_p.exp(), torch.eye(head.shape[2], device=DEVICE)
        gradient = (p - classes[truth])[:, :, None] * x[:, None]
        curvature = torch.einsum("ncd,ni,nj->ncidj", p[:, None] * (classes - p[:, :, None]), x, x)
        sums = {
            name: head.new_zeros(head.shape[:2] + terms.shape[1:]).index_put_(cell, terms, True)
            for name, terms in {"gradient": gradient, "curvature": curvature}.items()
        }
        return sums | {"loss": -log_p.gather(1, truth[:, None]).sum(), "count": len(truth)}
