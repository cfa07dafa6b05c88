"""Resistant, intermediate or sensitive, for each pair of a sample and a drug.

Each screen sets the classes by its own waterfall. Metrics are means over drugs.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.special import softmax
from torch import Tensor

from oncofed.data.cohort import Cohort
from oncofed.data.drugs.waterfall import CLASSES
from oncofed.learning import class_metrics
from oncofed.learning.class_metrics import mean_of_estimable
from oncofed.learning.drugs.pairs import PairTask, drugs_of
from oncofed.learning.examples import Examples, Scored
from oncofed.learning.losses import class_loss
from oncofed.learning.task import Metric, Objective
from oncofed.models.model import Outcome
from oncofed.models.network import Network
from oncofed.models.networks.by_drug import by_drug
from oncofed.models.tensors import array, tensor
from oncofed.records import Arrays, Json, Numbers
from oncofed.study.schema import Study

_OVERALL = ("accuracy", "balanced_accuracy", "macro_auroc", "micro_auroc")
_BY_DRUG = ("accuracy", "macro_auroc")


class DrugSensitivity(PairTask):
    headline = "macro_auroc"
    naive_name = "majority"
    rescales = True

    @property
    def width(self) -> int:
        return len(CLASSES)

    def survey(self, cohort: Cohort, study: Study, step: int) -> Arrays:
        sums = super().survey(cohort, study, step)
        if step:
            pairs = self.pairs(cohort, test=False)
            sums["classes"] = np.zeros((*sums["count"].shape, self.width), np.int64)
            np.add.at(sums["classes"], (pairs.scales, pairs.drugs, pairs.responses["label"]), 1)
        return sums

    def settle(self, sums: Arrays, study: Study, step: int) -> Outcome:
        outcome = super().settle(sums, study, step)
        if not step:
            return outcome
        return outcome.replace(values=outcome.values | {"classes": sums["classes"]})

    def targets(self, responses: pd.DataFrame, response: Numbers) -> Numbers:
        return np.column_stack([responses["label"], response])

    def loss(
        self, outputs: Tensor, examples: Examples, included: Tensor, objective: Objective
    ) -> Tensor:
        return (class_loss(outputs, examples.targets[:, 0].long(), objective) * included).sum(1)

    def naive(self, inputs: int) -> Network:
        counts = self.outcome.values["classes"] + 0.5
        return by_drug(np.log(counts / counts.sum(-1, keepdims=True)))

    def bins(self, previous: Arrays | None, tally: Arrays | None) -> Arrays | None:
        if previous is None or tally is None:
            return {}
        if previous:
            finer = class_metrics.finer_bins(len(self.drugs), self.width, previous, tally)
            return finer and previous | finer
        first = class_metrics.finer_bins(len(self.drugs), self.width, None, None) or {}
        # Counting patients has used up one of the tallies.
        scored = tally["patients"] >= self.outcome.notes["floor"]
        return first | {"depth": np.array(1), "scored": scored}

    def tally(self, scored: Scored, bins: Arrays) -> Arrays:
        if not bins:
            return self.test_patients(scored)
        return class_metrics.tally(*_by_drug(scored, bins)[1:], bins["edges"])

    def metrics(self, tally: Arrays) -> dict[str, Metric]:
        value, counts = class_metrics.values(tally), tally["confusion"].sum(2)
        metrics = {
            name: Metric(mean_of_estimable(value[name]), support=counts.sum()) for name in _OVERALL
        }
        for name in ("sensitivity", "auroc"):
            metrics[name] = Metric(mean_of_estimable(value[name].T), CLASSES, counts.sum(0))
        for name in _BY_DRUG:
            metrics[f"drug_{name}"] = Metric(value[name], self.drugs, counts.sum(1))
        return metrics

    def influence(self, scored: Scored, bins: Arrays, tally: Arrays) -> dict[str, Any]:
        kept, outputs, truth, drug = _by_drug(scored, bins)
        own = class_metrics.influence(outputs, truth, drug, bins["edges"], tally)
        effects: dict[str, Any] = {}
        for name, value in class_metrics.values(tally).items():
            effects[name] = np.zeros((len(scored.examples), *value.shape[1:]))
            effects[name][kept] = own[name] / np.isfinite(value).sum(0).clip(1)
        shape = len(scored.examples), len(self.drugs)
        for name in _BY_DRUG:
            effects[f"drug_{name}"] = coo_array((own[name], (kept, drug)), shape)
        return effects

    def details(self, tally: Arrays, bins: Arrays) -> Json:
        confusion = tally["confusion"]
        return {
            "confusion": confusion.sum(0).tolist(),
            "responses": dict(zip(self.drugs, confusion.sum((1, 2)).tolist(), strict=True)),
        }

    def read_out(self, outputs: Numbers, scale: Numbers, drug: Numbers) -> tuple[Arrays, Numbers]:
        probabilities, known = softmax(outputs, axis=1), np.isfinite(outputs).all(1)
        likeliest = np.array([*CLASSES, None], object)[np.where(known, outputs.argmax(1), -1)]
        columns = {f"p_{name}": probabilities[:, at] for at, name in enumerate(CLASSES)}
        return {"prediction": likeliest} | columns, columns["p_sensitive"]


def _by_drug(scored: Scored, bins: Arrays) -> tuple[Numbers, Tensor, Numbers, Numbers]:
    """Which examples are scored, and their outputs, classes and drugs."""
    drug, truth = drugs_of(scored), array(scored.examples.targets[:, 0].long())
    kept = np.flatnonzero(bins["scored"][drug])
    return kept, scored.outputs[tensor(kept)], truth[kept], drug[kept]


TASK = DrugSensitivity
