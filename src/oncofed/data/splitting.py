"""Which samples are test samples, and which simulated site gets each patient."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.cohort import Cohort
from oncofed.data.drugs.dealing import deal_by_drug
from oncofed.data.keys import Keys, keys_of, uniform
from oncofed.data.names import distinct, label_key, positions
from oncofed.errors import InputError
from oncofed.study.schema import Study
from oncofed.study.sources import Source


def split(cohort: Cohort, source: Source, study: Study) -> Cohort:
    """Mark the test samples, by patient; and the test responses, by the unit held out."""
    share = study.evaluation.test_fraction
    if study.hold_out != "samples":
        test = np.zeros(len(cohort), bool)
    elif source.split:
        test = _declared(cohort, source)
    else:
        test = uniform(keys_of(cohort.patients), study.seed, "test") < share
    cohort = replace(cohort, test=test)
    if (responses := cohort.responses) is not None:
        if study.hold_out == "samples":
            held_out = responses["sample_id"].isin(cohort.sheet.index[test])
        else:
            held_out = uniform(responses["unit"].to_numpy(), study.seed, "test") < share
        cohort = replace(cohort, responses=responses.assign(test=held_out))
    return _one_test_sample(cohort, study) if study.evaluation.one_sample_per_patient else cohort


def all_for_testing(cohort: Cohort) -> Cohort:
    responses = None if cohort.responses is None else cohort.responses.assign(test=True)
    return replace(cohort, test=np.ones(len(cohort), bool), responses=responses)


def set_aside(cohort: Cohort, study: Study) -> tuple[Cohort, Cohort]:
    """The coordinator's own share of the training data, and the rest."""
    share = study.training.coordinator_share
    if study.hold_out == "samples":
        own = ~cohort.test & (uniform(keys_of(cohort.patients), study.seed, "own") < share)
        return cohort.take(own), cohort.take(~own)
    assert cohort.responses is not None
    draw = uniform(cohort.responses["unit"].to_numpy(), study.seed, "own")
    own = ~cohort.responses["test"].to_numpy() & (draw < share)
    return _with_responses(cohort, own), _with_responses(cohort, ~own)


def _declared(cohort: Cohort, source: Source) -> NDArray[np.bool_]:
    sides = cohort.sheet[source.split].fillna("").map(label_key)
    test = sides.isin(["test", "testing"])
    unknown = ~test & ~sides.isin(["train", "training"])
    if unknown.any():
        raise InputError(
            f"{_sheet_name(source)}: column '{source.split}' holds '{sides[unknown].iloc[0]}' for "
            f"sample '{sides.index[unknown][0]}'. Write train or test."
        )
    straddling = test.groupby(keys_of(cohort.patients)).transform("nunique") > 1
    if straddling.any():
        raise InputError(
            f"{_sheet_name(source)}: patient '{cohort.patients[straddling][0]}' has both training "
            f"and test samples in column '{source.split}'. Put each patient on one side."
        )
    return np.asarray(test, bool)


def _one_test_sample(cohort: Cohort, study: Study) -> Cohort:
    draw = pd.Series(uniform(keys_of(cohort.sheet.index), study.seed, "one sample"))
    spare = cohort.test & (draw != draw.groupby(keys_of(cohort.patients)).transform("min"))
    return cohort.take(~spare.to_numpy()).noting("further samples of test patients", spare.sum())


def deal(cohort: Cohort, source: Source, study: Study) -> dict[str, Cohort]:
    """A rehearsal's sites from one table; under the empty name if the table is one site."""
    if source.site and source.simulate_sites:
        raise InputError("The study sets both `site` and `simulate_sites`. Keep one.")
    if (source.cohort and not source.simulate_sites) or (source.fixed_cohort and not source.cohort):
        raise InputError("`fixed_cohort` needs `cohort`, and `cohort` needs `simulate_sites`.")
    if source.site:
        names, place = _groups(cohort, source, source.site)
    elif count := source.simulate_sites:
        names = [f"site-{number}" for number in range(1, count + 1)]
        if study.hold_out != "samples":
            assert cohort.responses is not None
            if source.drugs_per_site:
                place = deal_by_drug(cohort.responses, count, source.drugs_per_site, study.seed)
            else:
                place = _deal_units(cohort.responses["unit"].to_numpy(), count, study.seed)
            return {name: _with_responses(cohort, place == at) for at, name in enumerate(names)}
        if source.cohort:
            place = _deal_cohorts(cohort, source, count, study.seed)
        else:
            place = _deal_units(keys_of(cohort.patients), count, study.seed)
    else:
        return {"": cohort}
    return {name: cohort.take(place == at) for at, name in enumerate(names)}


def _deal_units(units: Keys, count: int, seed: int) -> NDArray[Any]:
    """Shuffle the distinct units and deal them round, so that sites are near equal."""
    each, which = np.unique(units, return_inverse=True)
    return np.asarray((uniform(each, seed, "site").argsort().argsort() % count)[which])


def _with_responses(cohort: Cohort, chosen: NDArray[np.bool_]) -> Cohort:
    """These responses, with the samples and compounds that they name."""
    assert cohort.responses is not None
    responses, compounds = cohort.responses[chosen], cohort.compounds
    if compounds is not None:
        compounds = compounds[compounds.index.isin(responses["drug"])]
    cohort = replace(cohort, responses=responses, compounds=compounds)
    return cohort.take(cohort.sheet.index.isin(responses["sample_id"]))


def _deal_cohorts(cohort: Cohort, source: Source, count: int, seed: int) -> NDArray[Any]:
    assert source.cohort is not None
    names, which = _groups(cohort, source, source.cohort)
    fixed = np.zeros(len(names), bool)
    if source.fixed_cohort:
        (position,) = positions([source.fixed_cohort], names)
        if position < 0:
            raise InputError(
                f"{_sheet_name(source)}: column '{source.cohort}' has no '{source.fixed_cohort}'. "
                f"Set `fixed_cohort` to one of {', '.join(names)}."
            )
        fixed[position] = True
    first = int(fixed.sum())
    if not first < count <= len(names):
        raise InputError(
            f"{len(names)} cohorts cannot be dealt to {count} sites. Change `simulate_sites`."
        )
    place = np.zeros(len(names), int)
    place[~fixed] = first + _deal_units(keys_of(names)[~fixed], count - first, seed)
    return np.asarray(place[which])


def _groups(cohort: Cohort, source: Source, column: str) -> tuple[list[str], NDArray[Any]]:
    labels = cohort.sheet[column]
    if labels.isna().any():
        raise InputError(
            f"{_sheet_name(source)}: column '{column}' is empty for sample "
            f"'{labels.index[labels.isna()][0]}'. Fill it in, or remove the sample."
        )
    names = distinct(labels)
    return names, np.array(positions(labels, names))


def _sheet_name(source: Source) -> str:
    return str(source.samples) if hasattr(source.samples, "suffix") else "The sample sheet"
