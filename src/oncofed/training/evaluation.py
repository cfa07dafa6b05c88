"""Score a model on the sites' test samples, from sums."""

from oncofed.data.names import distinct
from oncofed.federation.interface import Federation
from oncofed.learning.assessment import Assessment, Estimate, assess
from oncofed.learning.task import Task, task_of
from oncofed.models.model import Model
from oncofed.site.operations.evaluation import (
    MOST_LEVELS,
    CountSubgroups,
    OwnScore,
    ScoreTest,
    Spread,
    Subgroup,
    Tally,
)
from oncofed.site.operations.features import Categories
from oncofed.study.schema import Study


def evaluate(federation: Federation, model: Model, final: bool = False) -> Assessment:
    federation.tell(ScoreTest(model=model, final=final))
    return assess_scores(federation, task_of(model.outcome))


def assess_scores(
    federation: Federation, task: Task, subgroup: Subgroup | None = None
) -> Assessment:
    """Of the model that the sites scored last."""
    return assess(
        task,
        lambda bins: federation.sum(Tally(bins=bins, subgroup=subgroup)),
        lambda bins, total: federation.sum(Spread(bins=bins, total=total, subgroup=subgroup)),
    )


def scores_by_site(federation: Federation) -> dict[str, dict[str, Estimate]]:
    """Empty for a site with too few test patients."""
    return {
        site: {name: Estimate(**estimate) for name, estimate in metrics.items()}
        for site, metrics in federation.disclose(OwnScore()).items()
    }


def scores_by_subgroup(
    federation: Federation, task: Task, study: Study
) -> dict[str, dict[str, Assessment | None]]:
    """None for a subgroup that is too small, or that would give a small one away."""
    if not study.evaluation.subgroups:
        return {}
    disclosed = federation.disclose(Categories(test=True)).values()
    scores = {}
    for column in study.evaluation.subgroups:
        levels = distinct(level for site in disclosed for level in site[column]["levels"])
        groups = [Subgroup(column=column, level=level) for level in levels]
        sums = federation.sum(CountSubgroups(subgroups=groups))
        sizes = dict(zip(levels, sums["patients"].tolist(), strict=True))
        floor = study.policy.min_count
        shown = sorted(
            (level for level in levels if sizes[level] >= floor), key=lambda at: -sizes[at]
        )
        shown = shown[:MOST_LEVELS]
        if 0 < sums["all"] - sum(sizes[level] for level in shown) < floor:
            shown = shown[:-1]
        scores[column] = {
            group.level: _brief(assess_scores(federation, task, group))
            if group.level in shown
            else None
            for group in groups
        }
    return scores


def _brief(assessment: Assessment) -> Assessment:
    return assessment.replace(by_name={}, details={})
