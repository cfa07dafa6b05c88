"""From a study's files to its sites' cohorts."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from oncofed.data.cohort import Cohort
from oncofed.data.keys import keys_of
from oncofed.data.loading import load_cohort
from oncofed.data.names import label_key
from oncofed.data.splitting import all_for_testing, deal, set_aside, split
from oncofed.errors import InputError
from oncofed.study.schema import Study
from oncofed.study.sources import Source


@dataclass
class Rehearsal:
    sites: dict[str, Cohort] = field(default_factory=dict)
    own: list[Cohort] = field(default_factory=list)
    """The coordinator's own share."""
    undealt: list[Cohort] = field(default_factory=list)
    """Screens dealt by pair or compound, whole: their sites overlap and cannot be pooled."""
    left_out: Counter[str] = field(default_factory=Counter)


def load_source(source: Source, study: Study) -> Cohort:
    """One site's files, or one table to deal, with its test samples marked."""
    if study.task.startswith("drug"):
        from oncofed.data.drugs.screen import load_screen

        return load_screen(source, study)
    if not source.matrix_files():
        raise InputError("The study names no `matrix`. Add it under [data] or [sites.NAME].")
    if study.hold_out != "samples":
        raise InputError("`hold_out` is for drug studies. Remove it.")
    return split(load_cohort(source, study), source, study)


def as_site(name: str, cohort: Cohort, study: Study) -> Cohort:
    test_only = label_key(name) in map(label_key, study.evaluation.test_only)
    return all_for_testing(cohort) if test_only else cohort


def load_rehearsal(study: Study, coordinator_share: bool = True) -> Rehearsal:
    rehearsal = Rehearsal()
    for source_name, source in study.sources().items():
        cohort = load_source(source, study)
        rehearsal.left_out.update(cohort.notes)
        if study.hold_out != "samples":
            rehearsal.undealt.append(cohort)
        if coordinator_share and study.training.coordinator_share:
            own, cohort = set_aside(cohort, study)
            rehearsal.own.append(own)
        for dealt_name, dealt in deal(cohort, source, study).items():
            name = "/".join(part for part in (source_name, dealt_name) if part) or "site"
            rehearsal.sites[name] = as_site(name, dealt, study)
    known = set(map(label_key, rehearsal.sites))
    for name in study.evaluation.test_only:
        if label_key(name) not in known:
            raise InputError(
                f"evaluation.test_only: there is no site '{name}', only "
                f"{', '.join(rehearsal.sites)}."
            )
    _check_sides(rehearsal.sites, study)
    return rehearsal


def _check_sides(sites: dict[str, Cohort], study: Study) -> None:
    """Sites' own `split` columns can disagree about a patient; only a rehearsal can see that."""
    if not all(source.patient for source in study.sources().values()):
        return
    training = np.concatenate([keys_of(one.patients[~one.test]) for one in sites.values()])
    for name, cohort in sites.items():
        patients = cohort.patients[cohort.test]
        leaked = patients[np.isin(keys_of(patients), training)]
        if len(leaked):
            raise InputError(
                f"Patient '{leaked[0]}' is a test patient at site '{name}' and a training patient "
                "at another. Put each patient on one side everywhere; without `split`, oncofed "
                "does. If these are two people, give their identifiers a prefix."
            )
