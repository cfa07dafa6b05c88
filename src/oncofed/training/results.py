"""Everything that a study found: the input of the report, and the content of `results.json`."""

from typing import Any

from oncofed import __version__
from oncofed.learning.assessment import Assessment, Estimate
from oncofed.records import Json, Record
from oncofed.training.consortium import Progress
from oncofed.training.preparation import FeatureAccount

FORMAT = 1
Metrics = dict[str, Estimate]


class SiteResult(Record):
    """Counts are None where the policy withholds them."""

    training: int | None = None
    test: int | None = None
    classes: dict[str, int | None] = {}
    """Training patients, rounded."""
    federated: Metrics = {}
    """The federated model on this site's own test patients; empty if they are too few."""
    alone: Metrics = {}
    """This site's own model on the same patients."""
    not_trained: str | None = None
    """Why the site could not train a model alone."""


class Results(Record):
    version: str = __version__
    study: Json
    """As `Study.shared` gives it."""
    study_digest: str
    outcome: dict[str, list[str]]
    """The names of classes or drugs; under `too_small`, those left out."""
    headline: str
    """The metric that a report opens with."""
    features: FeatureAccount
    platforms: list[str]
    sites: dict[str, SiteResult]
    left_out: dict[str, int] = {}
    """What reading dropped or merged. Known only where the data are."""
    federated: Assessment
    baselines: dict[str, Assessment] = {}
    """`majority` or its like, `pooled`, `warm_start`."""
    local: dict[str, Assessment] = {}
    """Each site's own model, on all the sites' test samples."""
    subgroups: dict[str, dict[str, Assessment | None]] = {}
    repeats: dict[str, Metrics] = {}
    """Means over repeated deals, with intervals: `federated`, `pooled`, `local.<site>`."""
    curve: list[Progress] = []
    chosen: Json = {}
    grid: list[Json] = []
    requests: int = 0
    findings: dict[str, Json] = {}
    """By analysis, such as `explanation`."""

    def document(self) -> Json:
        """`results.json`: each model's metrics at the top, and the rest under `details`."""
        whole = self.model_dump(mode="json", exclude_none=False)

        def metrics(assessment: Any) -> Json:
            return {
                name: {key: value for key, value in estimate.items() if key != "note" or value}
                for name, estimate in assessment["metrics"].items()
            }

        top = {"federated": whole["federated"], **whole["baselines"]}
        document = {"format": FORMAT} | {name: metrics(one) for name, one in top.items()}
        if self.local:
            document["local"] = {site: metrics(one) for site, one in whole["local"].items()}
        if self.repeats:
            document["repeats"] = whole["repeats"]
        return document | {"details": whole}
