"""A whole study at the coordinator. A rehearsal and a deployment both run this."""

from collections.abc import Mapping

from oncofed import plugins
from oncofed.errors import InputError
from oncofed.federation.interface import Federation
from oncofed.learning.task import task_named, task_of
from oncofed.models.model import Model, Outcome
from oncofed.models.network import Network
from oncofed.records import Json
from oncofed.site.operations.features import Prepare
from oncofed.site.operations.outcome import Agree, Composition, Names, Survey
from oncofed.study.schema import Study
from oncofed.training.analyses import explanation
from oncofed.training.calibration import fit_trust
from oncofed.training.consortium import Consortium
from oncofed.training.evaluation import evaluate, scores_by_site, scores_by_subgroup
from oncofed.training.fitting import fit
from oncofed.training.harmonisation import check_platforms, check_sites, correct_sites
from oncofed.training.preparation import FeatureAccount, fit_preparation
from oncofed.training.private import conduct_privately
from oncofed.training.results import Results, SiteResult


def conduct(
    federation: Federation, study: Study, own: Federation | None = None
) -> tuple[Model, Results]:
    """`own` is the coordinator's own share of the data, if it has one."""
    if study.privacy:
        return conduct_privately(federation, study)
    names = federation.disclose(Names())
    outcome = _agree_outcome(federation, study, names)
    explanation.check(study, outcome)
    composition = federation.disclose(Composition())
    sizes = {site: counts["training"] or 0 for site, counts in composition.items()}
    if study.features.correct_sites:
        check_sites(
            {site: set(own["classes"]) for site, own in composition.items() if own["classes"]}
        )
    consortium, account = _prepare(federation, study, outcome, names, sizes, own)
    fitted, grid = fit(consortium)
    model, task = fit_trust(consortium, fitted, _model(consortium, fitted.network)), consortium.task

    others = {task.naive_name: task.naive(len(model.preparation.inputs)), **fitted.baselines}
    baselines = {
        name: evaluate(federation, model.replace(network=network))
        for name, network in others.items()
    }
    model = explanation.with_average(consortium, model)
    federated = evaluate(federation, model, final=True)
    by_site = scores_by_site(federation)
    subgroups = scores_by_subgroup(federation, task, study)
    findings = {
        name: found
        for name, analysis in plugins.load_all("oncofed.training.analyses").items()
        if (found := analysis.analyse(consortium, model)) is not None
    }
    return model, Results(
        study=study.shared(),
        study_digest=study.digest(),
        outcome=outcome.names,
        headline=task.headline,
        features=account,
        platforms=model.preparation.platforms,
        sites={
            site: SiteResult(**counts, federated=by_site[site])
            for site, counts in composition.items()
        },
        federated=federated,
        baselines=baselines,
        subgroups=subgroups,
        curve=fitted.curve,
        chosen=fitted.chosen,
        grid=grid,
        requests=federation.requests_made,
        findings=fitted.findings | findings,
    )


def train_baseline(federation: Federation, study: Study, outcome: Outcome) -> Model:
    """The same recipe on other data, such as one site's. Only the outcome is shared."""
    # Nothing leaves the data's own place, and one site has no batches to correct.
    correct = study.features.correct_sites and len(federation.sites) > 1
    features = study.features.model_copy(update={"correct_sites": correct})
    study = study.model_copy(update={"features": features, "privacy": None})
    names = federation.disclose(Names())
    federation.tell(Agree(outcome=outcome))
    consortium, _ = _prepare(federation, study, outcome, names, {}, None)
    return _model(consortium, fit(consortium)[0].network)


def _agree_outcome(federation: Federation, study: Study, names: Mapping[str, Json]) -> Outcome:
    kind = task_named(study.task)
    outcome = kind.propose({site: own["outcome"] for site, own in names.items()}, study)
    for step in range(kind.surveys):
        sums = federation.sum(Survey(outcome=outcome, step=step))
        outcome = kind(outcome).settle(sums, study, step)
    federation.tell(Agree(outcome=outcome))
    return outcome


def _prepare(
    federation: Federation,
    study: Study,
    outcome: Outcome,
    names: Mapping[str, Json],
    sizes: Mapping[str, int],
    own: Federation | None,
) -> tuple[Consortium, FeatureAccount]:
    preparation, account = fit_preparation(federation, study, names, sizes)
    if account.samples < 2:
        raise InputError("There are no training samples. Check `split` and the study's filters.")
    check_platforms(federation, outcome, preparation.platforms)
    if study.features.correct_sites:
        preparation = correct_sites(federation, study, preparation)
    federation.tell(Prepare(preparation=preparation))
    if own:
        own.tell(Agree(outcome=outcome))
        own.tell(Prepare(preparation=preparation))
    task = task_of(outcome)
    return Consortium(federation, study, task, preparation, account.samples, own), account


def _model(consortium: Consortium, network: Network) -> Model:
    return Model(
        outcome=consortium.task.outcome,
        preparation=consortium.preparation,
        network=network,
        min_coverage=consortium.study.features.min_coverage,
    )
