"""Calibrating probabilities on validation samples, and checking them on test samples."""

from typing import Any

import numpy as np
import torch

from oncofed.errors import Refusal
from oncofed.learning.histograms import counted
from oncofed.learning.tasks.classification import Classification
from oncofed.models.tensors import array, tensor
from oncofed.records import Array
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study

CONFIDENCE_BINS = 1000


class Calibrate(Request):
    """For several temperatures, the validation samples' summed loss and a histogram of the
    probability given to their true class."""

    release = Release.SUM
    scales: Array
    """One over each temperature."""
    edges: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.task == "classification")

    def perform(self, site: Workspace) -> dict[str, Any]:
        outputs, examples = site.scored("validation")
        log_p = (tensor(self.scales)[:, None, None] * outputs.double()).log_softmax(-1)
        own = array(log_p[:, torch.arange(len(examples)), examples.targets])
        histograms = np.array([counted(row, self.edges) for row in np.exp(own)])
        return {"loss": -own.sum(1), "histograms": histograms}


class CheckTrust(Request):
    """How many test samples the model abstains on. For classes also: histograms of its confidence
    when right and when wrong, the summed size and hits of the prediction sets, and how many test
    samples are of a class that it lacks."""

    release = Release.SUM

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 1

    def perform(self, site: Workspace) -> dict[str, Any]:
        if site.model is None:
            raise Refusal("The request came before the final model.")
        (outputs, examples), trust = site.scored("test"), site.model.trust
        has_classes, inputs = site.study.task == "classification", examples.inputs
        prepared = inputs.samples if inputs.rows is None else inputs.samples[inputs.rows.unique()]
        abstained = np.zeros(len(prepared), bool)
        if trust is not None:
            abstained = trust.reasons(prepared, outputs if has_classes else None) != ""
        sums = {"samples": len(prepared), "abstained": abstained.sum()}
        if not isinstance(site.task, Classification):
            return sums
        probabilities, truth = array(outputs.double().softmax(1)), array(examples.targets)
        confidence, right = probabilities.max(1), probabilities.argmax(1) == truth
        edges = np.linspace(0, 1, CONFIDENCE_BINS + 1)[1:-1]
        sums |= {
            "unscored": (site.cohort.test & (site.task.truth(site.cohort) < 0)).sum(),
            "right": counted(confidence[right], edges),
            "wrong": counted(confidence[~right], edges),
            "right and answered": (right & ~abstained).sum(),
        }
        if trust is not None and trust.set_threshold is not None:
            chosen = trust.in_set(probabilities)
            sums |= {"covered": chosen[np.arange(len(truth)), truth].sum(), "sizes": chosen.sum()}
        return sums
