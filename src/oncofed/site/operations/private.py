"""The operations of a study under differential privacy. The gate adds their noise.

A sample's contribution is clipped to length 1 and divided by its patient's number of samples, so
no patient changes an answer by more than 1.
"""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from oncofed.data.keys import Keys, keys_of
from oncofed.errors import InputError, Refusal
from oncofed.learning import class_metrics
from oncofed.learning.tasks.classification import Classification
from oncofed.models.preparation import Preparation
from oncofed.models.tensors import array, tensor
from oncofed.records import Array
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study

CENTRING_PASSES = 3
MAGNITUDES = 2.0 ** np.arange(-24, 44, 0.5)
SCORE_EDGES = np.array([-6, -4.5, -3, -1.5, 0])
BIAS_INPUT, CLIP = 0.2, 0.3
TALLY_PARTS = 5


class _Accounted(Request):
    release = Release.SUM
    accounted = True
    budget: ClassVar[float]
    """The share of the budget that all requests of this kind spend together."""
    of_test_patients: ClassVar[bool] = False

    @classmethod
    def allowance(cls, study: Study) -> int:
        return cls.requests(study) if study.privacy else 0

    @classmethod
    def requests(cls, study: Study) -> int:
        return 1

    @classmethod
    def share(cls, study: Study) -> float:
        return cls.budget / cls.requests(study)


class NoisyCounts(_Accounted):
    """With noise: training patients by class, and the share of features that have a value."""

    budget = 0.01

    def perform(self, site: Workspace) -> dict[str, Any]:
        assert site.study.privacy is not None
        if not isinstance(site.task, Classification):
            raise Refusal("Differential privacy serves classification only.")
        if len(set(site.cohort.platforms)) > 1:
            raise InputError("Differential privacy serves one platform. Remove `platform`.")
        rows, weights = _training(site)
        declared = Preparation.unscaled(list(site.study.privacy.features), [""])
        shares = [(~x.isnan()).float().mean(1) for _, x in declared.blocks(site.cohort, rows)]
        filled = weights @ torch.cat(shares) if shares else 0.0
        truth = site.task.truth(site.cohort)[rows]
        classes = np.bincount(truth, array(weights), site.task.width)
        return {"patients": classes / 2**0.5, "filled": filled / 2**0.5}


class NoisyMagnitudes(_Accounted):
    """With noise: a histogram of training samples' typical distance from the current centre."""

    budget = 0.03
    preparation: Preparation

    @classmethod
    def requests(cls, study: Study) -> int:
        return CENTRING_PASSES

    def perform(self, site: Workspace) -> dict[str, Any]:
        x, weights = _standardised(site, self.preparation)
        bins = MAGNITUDES[:-1].searchsorted(array(x.square().mean(1).sqrt()))
        return {"patients": np.bincount(bins, array(weights), len(MAGNITUDES))}


class NoisyMeans(_Accounted):
    """With noise: each feature's sum, or its sum of absolute values, over training patients."""

    budget = 0.12
    preparation: Preparation
    absolute: bool = False

    @classmethod
    def requests(cls, study: Study) -> int:
        return CENTRING_PASSES + 1

    def perform(self, site: Workspace) -> dict[str, Any]:
        x, weights = _standardised(site, self.preparation)
        weights = weights / x.norm(dim=1).clamp_min(1)
        return {"sum": weights @ (x.abs() if self.absolute else x)}


class NoisyGradient(_Accounted):
    """With noise: the linear model's gradient, summed over training patients."""

    budget = 0.84
    weights: Array
    """Classes x (inputs scaled to about unit length, and then the bias)."""

    @classmethod
    def requests(cls, study: Study) -> int:
        return study.training.rounds

    def perform(self, site: Workspace) -> dict[str, Any]:
        examples = site.training()
        x = examples.inputs.samples / examples.inputs.samples.shape[1] ** 0.5
        x = torch.nn.functional.pad(x, (0, 1), value=BIAS_INPUT).nan_to_num(0, 0, 0)
        errors = (x @ tensor(self.weights).T).softmax(1).nan_to_num()
        errors -= torch.nn.functional.one_hot(examples.targets, site.task.width)
        # A sample's gradient is an outer product, whose length is the product of two lengths.
        length = (errors.norm(dim=1) * x.norm(dim=1)).clamp_min(CLIP)
        return {"gradient": (errors * (_per_patient(examples.units) / length)[:, None]).T @ x}


class NoisyTally(_Accounted):
    """With noise: right and wrong answers and coarse score histograms, from one sample of each
    test patient."""

    budget = 1.0
    of_test_patients = True

    def perform(self, site: Workspace) -> dict[str, Any]:
        outputs, examples = site.scored("test")
        order = np.argsort(examples.keys)
        one_each = order[np.unique(examples.units[order], return_index=True)[1]]
        truth, classes = array(examples.targets)[one_each], site.task.width
        edges = np.tile(SCORE_EDGES, (1, classes + 1, 1))
        outputs = outputs[tensor(one_each)].nan_to_num()
        tally = class_metrics.tally(outputs, truth, np.zeros_like(truth), edges)
        confusion = tally["confusion"][0]
        by_class = np.stack([confusion.diagonal(), confusion.sum(1) - confusion.diagonal()])
        parts = {
            "overall": by_class.sum(1),
            "by_class": by_class,
            "confusion": confusion,
            "positive": tally["positive"][0, :-1],
            "negative": tally["negative"][0, :-1] / (classes - 1) ** 0.5,
        }
        return {name: part / TALLY_PARTS**0.5 for name, part in parts.items()}


def _training(site: Workspace) -> tuple[Any, Tensor]:
    rows, _ = site.training_rows()
    return rows, _per_patient(keys_of(site.cohort.patients[rows]))


def _per_patient(patients: Keys) -> Tensor:
    _, which, samples = np.unique(patients, return_inverse=True, return_counts=True)
    return tensor((1 / samples[which]).astype(np.float32))


def _standardised(site: Workspace, preparation: Preparation) -> tuple[Tensor, Tensor]:
    """Finite whatever was asked for: an error that depends on one patient would be a release."""
    rows, weights = _training(site)
    x = preparation.apply(site.cohort, rows).nan_to_num_(0, 0, 0)
    return x.clamp_(-1e15, 1e15), weights
