"""Rehearse a study on one machine: federated, each site alone, and pooled."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from oncofed import __version__
from oncofed.allocator import reuse_memory
from oncofed.data.cohort import Cohort, pool
from oncofed.federation.in_process import InProcess
from oncofed.files import Place
from oncofed.models.model import Model
from oncofed.progress import track
from oncofed.site.gate import OpenGate
from oncofed.study.loading import StudyLike, load_study
from oncofed.study.schema import Study
from oncofed.training.conduct import conduct
from oncofed.training.results import Results
from oncofed.workflow.baselines import add_baselines
from oncofed.workflow.output import check_destination, work_in_progress, write_output
from oncofed.workflow.repeats import summarise_repeats
from oncofed.workflow.sites import load_rehearsal

Engine = Literal["in-process", "flare"]


@dataclass(frozen=True, repr=False)
class Run:
    model: Model
    results: Results


def run(
    study: StudyLike,
    out: Place | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    baselines: bool = True,
    engine: Engine = "in-process",
    overwrite: bool = False,
) -> Run:
    """Rehearse a study, from its file or from a dictionary whose tables may be DataFrames.

    With `out`, write the model, the report and `results.json` there; a run that was interrupted
    then goes on from its last round.
    """
    study = load_study(study, overrides)
    reuse_memory()
    if out is None:
        return _repeat(study, baselines, engine, None)
    check_destination(Path(out), overwrite)
    with work_in_progress(Path(out)) as folder:
        done = _repeat(study, baselines, engine, folder)
        write_output(Path(out), done.model, done.results)
    return done


def _repeat(study: Study, baselines: bool, engine: Engine, folder: Path | None) -> Run:
    """The model and the report are the first repeat's: none is picked for its test score."""
    first, count = _rehearse(study, baselines, engine, folder), study.evaluation.repeats
    if count == 1:
        return first
    runs = [first.results]
    for offset in track(range(1, count), "Repeats", count, done=1):
        changes = {
            "seed": study.seed + offset,
            "explain": study.explain.model_copy(update={"enabled": False}),
            "evaluation": study.evaluation.model_copy(update={"leave_one_site_out": False}),
        }
        runs.append(_rehearse(study.model_copy(update=changes), baselines, engine, folder).results)
    return Run(first.model, first.results.replace(repeats=summarise_repeats(runs)))


def _rehearse(study: Study, baselines: bool, engine: Engine, folder: Path | None) -> Run:
    rehearsal = load_rehearsal(study, coordinator_share=engine == "in-process")
    if folder:
        folder /= _fingerprint(study, rehearsal.sites, engine)
    journal = folder and folder / "federated"
    if engine == "flare":
        from oncofed.workflow.dress_rehearsal import conduct_over_flare

        model, results = conduct_over_flare(study, rehearsal.sites, journal)
    else:
        own = None
        if rehearsal.own:
            share = {"coordinator": pool(rehearsal.own)}
            own = InProcess(share, study, folder and folder / "own", OpenGate)
        model, results = conduct(InProcess(rehearsal.sites, study, journal), study, own)
    results = results.replace(left_out=dict(rehearsal.left_out))
    if baselines:
        results = add_baselines(results, rehearsal, study, model.outcome, folder)
    if study.evaluation.leave_one_site_out:
        from oncofed.workflow.leave_one_out import leave_one_site_out

        found = leave_one_site_out(rehearsal.sites, study, model.outcome, folder)
        results = results.replace(findings=results.findings | {"leave-one-site-out": found})
    return Run(model, results)


def _fingerprint(study: Study, sites: Mapping[str, Cohort], engine: Engine) -> str:
    """Checkpoints are reused only for the same study on the same data."""
    data = [(name, cohort.fingerprint()) for name, cohort in sites.items()]
    return hashlib.sha256(repr((__version__, engine, study.digest(), data)).encode()).hexdigest()[
        :16
    ]
