"""Score each site with a model that was trained on all the others. Only a rehearsal can."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from oncofed.data.cohort import Cohort
from oncofed.data.keys import keys_of
from oncofed.data.names import positions
from oncofed.data.splitting import all_for_testing
from oncofed.errors import InputError
from oncofed.learning.assessment import Estimate
from oncofed.learning.task import task_of
from oncofed.learning.tasks.classification import Classification
from oncofed.models.model import Outcome
from oncofed.progress import track
from oncofed.records import Json
from oncofed.study.schema import Study
from oncofed.workflow.baselines import score_on, train_on
from oncofed.workflow.repeats import mean_with_interval


def leave_one_site_out(
    sites: Mapping[str, Cohort], study: Study, outcome: Outcome, folder: Path | None
) -> Json:
    """By site its metrics, or a note on why it has none; and the headline's mean over sites."""
    found: dict[str, Json] = {}
    for number, name in track(enumerate(sites), "Leaving each site out", len(sites)):
        others = {key: one for key, one in sites.items() if key != name and not one.test.all()}
        try:
            journal = folder and folder / f"without-{number}"
            found[name] = _score_left_out(sites[name], others, study, outcome, journal)
        except InputError as error:
            found[name] = {"note": str(error)}
    headline = task_of(outcome).headline
    values = [one["metrics"][headline]["value"] for one in found.values() if "metrics" in one]
    return {"sites": found, "mean": _mean_over_sites(headline, values)}


def _score_left_out(
    cohort: Cohort,
    others: Mapping[str, Cohort],
    study: Study,
    outcome: Outcome,
    folder: Path | None,
) -> Json:
    if not others:
        raise InputError("No other site has training samples.")
    platforms = {platform for one in others.values() for platform in one.platforms[~one.test]}
    cohort = cohort.take(np.array(positions(cohort.platforms, platforms)) >= 0)
    if not len(cohort):
        raise InputError("No other site uses its platform.")
    cohort = all_for_testing(_unseen(cohort, others, study))
    if len(set(cohort.patients)) < study.policy.min_count and study.hold_out == "samples":
        raise InputError("Nearly all of its patients also train at other sites.")
    # Under a name that the model does not know, it is a new site to batch correction.
    scores = score_on({"": cohort}, study, train_on(others, study, outcome, folder))
    found = scores.model_dump(include={"metrics", "examples"})
    if isinstance(task := task_of(outcome), Classification):
        known = np.concatenate([task.truth(one)[~one.test] for one in others.values()])
        found["unknown_class"] = int((~np.isin(task.truth(cohort), [-1, *known])).sum())
    return found


def _unseen(cohort: Cohort, others: Mapping[str, Cohort], study: Study) -> Cohort:
    """Without the patients who train elsewhere, where identifiers mean the same at every site."""
    comparable = cohort.responses is not None or all(
        one.patient for one in study.sources().values()
    )
    if study.hold_out != "samples" or not comparable:
        return cohort
    training = np.concatenate([keys_of(one.patients[~one.test]) for one in others.values()])
    return cohort.take(~np.isin(keys_of(cohort.patients), training))


def _mean_over_sites(headline: str, values: list[float | None]) -> Json:
    mean = mean_with_interval(values)
    if mean.low is None or mean.high is None:
        return {}
    high = mean.high if headline == "nrmse" else min(mean.high, 1)
    return {headline: Estimate(value=mean.value, low=max(mean.low, 0), high=high).model_dump()}
