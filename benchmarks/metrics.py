"""Every metric with its interval, beside scikit-learn's point estimates; and writing the report."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from sklearn import metrics

import oncofed
from benchmarks.harness import Row, scratch, seconds
from oncofed.data import synthetic
from oncofed.learning.assessment import assess_here
from oncofed.learning.examples import Examples, Scored
from oncofed.learning.tasks.classification import Classification
from oncofed.models.inputs import Inputs
from oncofed.models.model import Outcome
from oncofed.report.study import write_report

CLASSES = 14


def point_estimates(probabilities, truth):
    predicted = probabilities.argmax(1)
    metrics.accuracy_score(truth, predicted)
    metrics.balanced_accuracy_score(truth, predicted)
    metrics.recall_score(truth, predicted, average=None)
    metrics.confusion_matrix(truth, predicted)
    for average in (None, "micro"):
        metrics.roc_auc_score(truth, probabilities, multi_class="ovr", average=average)


def measure() -> Iterator[Row]:
    names = [f"class {number}" for number in range(CLASSES)]
    task = Classification(Outcome(task="classification", names={"classes": names}))
    random = np.random.default_rng(0)
    for count in (500, 50_000):
        truth, keys = random.integers(CLASSES, size=count), np.arange(count, dtype=np.uint64)
        outputs = torch.tensor(random.normal(size=(count, CLASSES)) + 2 * np.eye(CLASSES)[truth])
        examples = Examples(Inputs(outputs), torch.tensor(truth), keys, keys, outputs[:, 0], keys)
        yield Row(
            f"Metrics with intervals, {count:,} samples",
            1000 * seconds(partial(assess_here, task, Scored(outputs, examples))),
            "ms",
            1000 * seconds(partial(point_estimates, outputs.softmax(1).numpy(), truth)),
            "scikit-learn, without intervals",
        )
    for classes, sites in (4, 3), (20, 12):
        matrix, sheet = synthetic.consortium(1500, 300, classes, 30)
        data = {"matrix": matrix, "samples": sheet, "simulate_sites": sites}
        study = {"task": "classification", "label": "cancer_type", "data": data}
        results = oncofed.run(study, overrides={"training.network": "linear"}).results
        with scratch() as folder:
            elapsed = seconds(partial(write_report, folder, results))
        yield Row(f"Report, {classes} classes at {sites} sites", elapsed)
