"""Explaining the model. No patient's own values leave the site."""

from typing import Any

from oncofed.errors import Refusal
from oncofed.learning.explanation.topics import feature_sums, study_topics
from oncofed.learning.explanation.totals import shap_totals
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study


class _OnceIfExplained(Request):
    release = Release.SUM

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.explain.enabled)


class AverageSample(_OnceIfExplained):
    """Each prepared feature's sum over the training samples. Explanations are relative to the
    consortium's average sample."""

    def perform(self, site: Workspace) -> dict[str, Any]:
        examples = site.training()
        sums = feature_sums(site.task.outcome, examples.inputs)
        return {"sums": sums.double(), "count": len(examples)}


class ShapTotals(_OnceIfExplained):
    """For each class, drug or risk score: each feature's SHAP values and levels, summed over the
    training samples."""

    def perform(self, site: Workspace) -> dict[str, Any]:
        if site.model is None:
            raise Refusal("The request came before the study's model.")
        topics = study_topics(site.model.outcome, site.study.explain.drugs)
        return shap_totals(site.model, site.training(), topics)
