"""Each site alone, and all data pooled: federations of one site, trained by the same recipe."""

from collections.abc import Mapping
from pathlib import Path

from oncofed.data.cohort import Cohort, pool
from oncofed.errors import InputError
from oncofed.federation.in_process import InProcess
from oncofed.learning.assessment import Assessment, Estimate
from oncofed.models.model import Model, Outcome
from oncofed.progress import track
from oncofed.site.gate import OpenGate
from oncofed.site.operations.evaluation import ScoreTest
from oncofed.site.operations.outcome import Agree
from oncofed.study.schema import Study
from oncofed.training.conduct import train_baseline
from oncofed.training.evaluation import evaluate, scores_by_site
from oncofed.training.results import Results
from oncofed.workflow.markers import with_local_markers
from oncofed.workflow.sites import Rehearsal


def train_on(
    cohorts: Mapping[str, Cohort], study: Study, outcome: Outcome, folder: Path | None = None
) -> Model:
    """With a `folder`, training can resume."""
    return train_baseline(InProcess(cohorts, study, folder, OpenGate), study, outcome)


def score_on(cohorts: Mapping[str, Cohort], study: Study, model: Model) -> Assessment:
    return evaluate(_examiners(cohorts, study, model.outcome), model)


def add_baselines(
    results: Results, rehearsal: Rehearsal, study: Study, outcome: Outcome, folder: Path | None
) -> Results:
    study = study.model_copy(update={"privacy": None})  # a baseline releases nothing
    sites, local, described = rehearsal.sites, {}, dict(results.sites)
    for number, (name, cohort) in track(enumerate(sites.items()), "Each site alone", len(sites)):
        if cohort.test.all():
            continue
        try:
            model = train_on({name: cohort}, study, outcome, folder and folder / f"alone-{number}")
        except InputError as error:
            described[name] = described[name].replace(not_trained=str(error))
            unknown = Estimate(value=None, note="not estimable: the site cannot train alone")
            local[name] = Assessment(metrics=dict.fromkeys(results.federated.metrics, unknown))
            continue
        results = with_local_markers(results, name, cohort, study, model)
        local[name] = score_on(sites, study, model).replace(details={})
        at_home = _examiners({name: cohort}, study, outcome)
        at_home.tell(ScoreTest(model=model))
        described[name] = described[name].replace(alone=scores_by_site(at_home)[name])
    everything = pool(rehearsal.undealt or [*sites.values(), *rehearsal.own])
    pooled = train_on({"pooled": everything}, study, outcome, folder and folder / "pooled")
    baselines = results.baselines | {"pooled": score_on(sites, study, pooled)}
    return results.replace(baselines=baselines, local=local, sites=described)


def _examiners(cohorts: Mapping[str, Cohort], study: Study, outcome: Outcome) -> InProcess:
    federation = InProcess(cohorts, study, gate=OpenGate)
    federation.tell(Agree(outcome=outcome))
    return federation
