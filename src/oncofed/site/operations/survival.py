"""Risk groups: where to cut the risk, and what became of the test patients in each group."""

from typing import Any

import numpy as np
import pandas as pd

from oncofed.learning.examples import Scored
from oncofed.learning.histograms import counted
from oncofed.learning.tasks.survival import Survival
from oncofed.models.network import Network
from oncofed.models.tensors import array, tensor
from oncofed.records import Array
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study


class _OfRisks(Request):
    release = Release.SUM
    edges: Array

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.task == "survival")


class CountRisks(_OfRisks):
    """A histogram of the training samples' predicted risks, for the cuts between risk groups."""

    network: Network | None = None
    """Scores the training samples, in a study that has no validation scores."""

    def perform(self, site: Workspace) -> dict[str, Any]:
        if self.network is None:
            outputs = site.scored("validation").outputs
        else:
            outputs = self.network.outputs(site.training().inputs)
        return {"histogram": counted(array(outputs)[:, 0], self.edges)}


class FollowRiskGroups(_OfRisks):
    """How many test patients of each risk group have an event, or are censored, in each coarse
    interval of time."""

    def perform(self, site: Workspace) -> dict[str, Any]:
        (outputs, examples), task = site.scored("test"), Survival(site.task.outcome)
        # A patient counts once, with the mean risk of their samples.
        _, first = np.unique(examples.units, return_index=True)
        risk = pd.Series(array(outputs)[:, 0]).groupby(examples.units).mean().to_numpy()
        patients = Scored(tensor(risk[:, None]), examples.take(tensor(first)))
        return {"histogram": task.histogram(patients, self.edges)[1]}
