"""How far the site, or the pattern of missing values, predicts the outcome by itself."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from oncofed.learning.drugs.pairs import PairTask, drugs_of
from oncofed.learning.examples import Examples, Scored
from oncofed.learning.tasks.survival import Survival
from oncofed.models.discriminant import Discriminant
from oncofed.models.tensors import array, tensor
from oncofed.records import Array, Arrays
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study

_NEARLY_ALL = 0.95
_ROWS_AT_ONCE = 1024


class ClassesFromSite(Request):
    """How many test samples are classed rightly by the model, by the commonest class, and by their
    own site's commonest class. For each class, whether one site has nearly all its training
    patients, and how many test samples it has elsewhere."""

    release = Release.SUM

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.task == "classification")

    def perform(self, site: Workspace) -> dict[str, Any]:
        everyone, own = site.task.outcome.values, site.task.survey(site.cohort, site.study, 0)
        outputs, examples = site.scored("test")
        tested = np.bincount(array(examples.targets), minlength=site.task.width)
        sole = own["patients"] >= _NEARLY_ALL * everyone["patients"]
        known = own if own["samples"].any() else everyone
        return {
            "samples": tested.sum(),
            "model": (outputs.argmax(1) == examples.targets).sum(),
            "chance": tested[everyone["samples"].argmax()],
            "site": tested[known["samples"].argmax()],
            "sole": sole.astype(np.int64),
            "tested elsewhere": tested * ~sole,
        }


class ResponsesFromSite(Request):
    """The summed squared errors of predicting test responses by each drug's mean, in the consortium
    and at the site itself."""

    release = Release.SUM

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.task.startswith("drug"))

    def perform(self, site: Workspace) -> dict[str, Any]:
        task = site.task
        assert isinstance(task, PairTask)
        level = task.outcome.values["level"]

        def departures(examples: Examples) -> tuple[NDArray[Any], NDArray[Any]]:
            drug = drugs_of(Scored(examples.targets, examples)) * bool(task.drugs)
            return drug, array(examples.targets[:, -1].double()) - level[drug]

        drug, departure = departures(site.training())
        counts = np.bincount(drug, minlength=len(level))
        offsets = np.bincount(drug, departure, len(level)) / counts.clip(1)
        drug, departure = departures(site.scored("test").examples)
        return {
            "responses": len(drug),
            "consortium": np.square(departure).sum(),
            "site": np.square(departure - offsets[drug]).sum(),
        }


class _OfMissingness(Request):
    release = Release.SUM

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.task in ("classification", "survival"))


class CountEarlyEvents(Request):
    """How many training patients have an early event, and how many a long time without one."""

    release = Release.SUM

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.task == "survival")

    def perform(self, site: Workspace) -> dict[str, Any]:
        rows, classes = _labelled(site)
        patients = site.training().units[rows]
        return {"patients": np.array([len(set(patients[classes == one])) for one in (0, 1)])}


class CountDetected(_OfMissingness):
    """For each class and feature, how many training samples have a value. In a survival study the
    classes are an early event and a long time without one."""

    classes: int

    def perform(self, site: Workspace) -> dict[str, Any]:
        rows, classes = _labelled(site)
        counts = np.zeros((self.classes, len(site.cohort.features) + 1), np.int64)
        for one in np.unique(classes):
            values = site.cohort.values[site.training().samples[rows[classes == one]]]
            counts[one, :-1] = (values == values).sum(0, dtype=np.int32)
        samples = np.bincount(classes, minlength=self.classes)
        return {"samples": samples, "detected": counts[:, _positions(site)]}


class DetectionScatter(_OfMissingness):
    """Sums of products of which features have a value in training samples, and two sums that show
    whether values are lower where they are more often missing."""

    columns: Array
    rates: Array
    """Classes x columns: the share of samples with a value."""
    usual: Array
    """By column, the mean of `rates` over the samples that have a value."""

    def perform(self, site: Workspace) -> dict[str, Any]:
        rows, classes = _labelled(site)
        count = len(rows) // _ROWS_AT_ONCE + 1
        total: dict[str, Any] = {}
        for block in zip(np.array_split(rows, count), np.array_split(classes, count), strict=True):
            for name, part in self._sums(site, *block).items():
                total[name] = total.get(name, 0) + part
        return total

    def _sums(self, site: Workspace, rows: NDArray[Any], classes: NDArray[Any]) -> dict[str, Any]:
        examples = site.training()
        detected, rates = _detected(site, examples.samples[rows], self.columns), tensor(self.rates)
        departures = detected - rates[tensor(classes)]
        values = examples.inputs.samples[tensor(rows)[:, None], tensor(self.columns)]
        excess = (rates[tensor(classes)] - tensor(self.usual)) * detected
        return {
            "scatter": departures.T @ departures,
            "excess x value": (excess * values).double().sum(),
            "excess squared": excess.double().square().sum(),
        }


class ScoreMissingness(_OfMissingness):
    """How many test samples are classed rightly from their missing values alone; in a survival
    study, a histogram of that risk, coarse time and event."""

    discriminant: Discriminant
    log_priors: Array
    bins: Arrays

    def perform(self, site: Workspace) -> dict[str, Any]:
        examples, model = site.scored("test").examples, self.discriminant
        whitened = model.whitened(_detected(site, examples.samples, model.columns))
        outputs = tensor(self.log_priors) - model.squared_distances(whitened) / 2
        if isinstance(site.task, Survival):
            return site.task.tally(Scored(outputs.diff(dim=1), examples), self.bins)
        return {"right": (outputs.argmax(1) == examples.targets).sum()}


def _labelled(site: Workspace) -> tuple[NDArray[Any], NDArray[Any]]:
    """The positions of the training examples that have a class, and their classes."""
    targets = array(site.training().targets)
    if not isinstance(site.task, Survival):
        return np.arange(len(targets)), targets
    early = targets[:, 0] <= site.task.usual_time
    rows = np.flatnonzero(~early | (targets[:, 1] == 1))
    return rows, early[rows].astype(np.int64)


def _positions(site: Workspace) -> NDArray[Any]:
    """Of the model's features in the site's matrix; -1 for one that it lacks."""
    assert site.preparation is not None
    return np.asarray(pd.Index(site.cohort.features).get_indexer(site.preparation.features))


def _detected(site: Workspace, samples: NDArray[Any], columns: Array) -> Tensor:
    positions = _positions(site)[columns]
    values = site.cohort.values[np.ix_(samples, positions)]
    return tensor((values == values) & (positions >= 0)).float()
