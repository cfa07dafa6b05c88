"""Scoring a model on test samples."""

from typing import Any

import numpy as np

from oncofed.data.names import label_key
from oncofed.errors import Refusal
from oncofed.learning import assessment
from oncofed.learning.examples import Scored
from oncofed.models.model import Model
from oncofed.models.tensors import tensor
from oncofed.records import Arrays, Record
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study

MOST_LEVELS = 12
"""Categories of one subgroup column that are scored, at most."""


def assessments(study: Study) -> int:
    """The model, the naive baseline, a warm start, two confounding checks, and the subgroups."""
    return 5 + MOST_LEVELS * len(study.evaluation.subgroups)


class Subgroup(Record):
    column: str
    level: str

    def of(self, site: Workspace, scored: Scored) -> Scored:
        if self.column not in site.study.evaluation.subgroups:
            raise Refusal("The study does not list this subgroup column.")
        cells = site.cohort.sheet[self.column].iloc[scored.examples.samples]
        matches = cells.fillna("").map(label_key) == label_key(self.level)
        return scored.take(tensor(matches.to_numpy(bool)))


class ScoreTest(Request):
    """The site receives a model, scores its test samples, and keeps the scores."""

    release = Release.STAYS
    model: Model
    final: bool = False
    """Whether this is the study's result, which the site keeps."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 4

    def perform(self, site: Workspace) -> None:
        examples = site.examples(self.model.preparation, test=True)
        site.kept["test scores"] = Scored(self.model.network.outputs(examples.inputs), examples)
        if self.final:
            site.model = self.model


class CountSubgroups(Request):
    """How many test patients each subgroup has."""

    release = Release.SUM
    subgroups: list[Subgroup]

    @classmethod
    def allowance(cls, study: Study) -> int:
        return len(study.evaluation.subgroups)

    def perform(self, site: Workspace) -> dict[str, Any]:
        scored = site.scored("test")
        counts = [group.of(site, scored).examples.unit_count() for group in self.subgroups]
        return {"patients": np.array(counts, np.int64), "all": scored.examples.unit_count()}


class _OfTestScores(Request):
    release = Release.SUM
    bins: Arrays
    subgroup: Subgroup | None = None

    def scored(self, site: Workspace) -> Scored:
        scored = site.scored("test")
        return self.subgroup.of(site, scored) if self.subgroup else scored


class Tally(_OfTestScores):
    """Histograms of test scores, and sums of errors, from which the metrics follow."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 3 * assessments(study)

    def perform(self, site: Workspace) -> dict[str, Any]:
        return assessment.tally(site.task, self.scored(site), self.bins)


class Spread(_OfTestScores):
    """For each metric, the sum of test patients' squared effects on it: its standard error."""

    total: Arrays

    @classmethod
    def allowance(cls, study: Study) -> int:
        return assessments(study)

    def perform(self, site: Workspace) -> dict[str, Any]:
        return assessment.spread(site.task, self.scored(site), self.bins, self.total)


class OwnScore(Request):
    """The model's overall metrics on the site's own test patients, if there are enough of them."""

    release = Release.DISCLOSURE

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 1

    def perform(self, site: Workspace) -> dict[str, Any]:
        scored = site.scored("test")
        if scored.examples.unit_count() < site.policy.min_count:
            return {}
        metrics = assessment.assess_here(site.task, scored).metrics
        return {name: estimate.model_dump() for name, estimate in metrics.items()}
