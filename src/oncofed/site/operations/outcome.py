"""Agreeing on what is predicted, and describing the site."""

from typing import Any

import numpy as np

from oncofed.data.names import distinct
from oncofed.data.scale import looks_linear
from oncofed.learning.histograms import shown_count
from oncofed.learning.task import task_named, task_of
from oncofed.models.model import Outcome
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study


class Names(Request):
    """The names of the site's features, platforms and classes or drugs, and whether its values
    look like linear intensities."""

    release = Release.DISCLOSURE

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 1

    def perform(self, site: Workspace) -> dict[str, Any]:
        cohort, training = site.cohort, np.flatnonzero(~site.cohort.test)
        some = training[:: max(1, len(training) // 50)]
        return {
            "features": cohort.features if len(training) else [],
            "platforms": distinct(cohort.platforms[training]),
            "looks_linear": bool(cohort.values[some].size and looks_linear(cohort.values[some])),
            "outcome": task_named(site.study.task).disclose(cohort, site.study),
        }


class Survey(Request):
    """Counts of training patients by class, or sums of responses or of events. In drug studies
    that name their drugs, also those drugs' descriptors."""

    release = Release.SUM
    outcome: Outcome
    step: int

    @classmethod
    def allowance(cls, study: Study) -> int:
        return task_named(study.task).surveys

    def perform(self, site: Workspace) -> dict[str, Any]:
        return task_of(self.outcome).survey(site.cohort, site.study, self.step)


class Agree(Request):
    """The site receives the consortium's list of classes or drugs."""

    release = Release.STAYS
    outcome: Outcome

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 1

    def perform(self, site: Workspace) -> None:
        site.agreed = task_of(self.outcome)


class Composition(Request):
    """The site's numbers of training and test patients, and of training patients by class.
    Counts by class are rounded, and counts below the policy's floor are withheld."""

    release = Release.DISCLOSURE

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 1

    def perform(self, site: Workspace) -> dict[str, Any]:
        cohort, floor = site.cohort, site.policy.min_count
        if cohort.responses is None:
            units, test = cohort.patients, cohort.test
        else:
            units, test = cohort.responses["unit"].to_numpy(), cohort.responses["test"].to_numpy()

        # Rounded, or a withheld count would follow from the consortium's total and the others.
        classes = site.task.composition(cohort, site.study)
        return {
            "training": shown_count(len(set(units[~test])), floor),
            "test": shown_count(len(set(units[test])), floor),
            "classes": {name: shown_count(count, floor, floor) for name, count in classes.items()},
        }
