"""Check a site's files against a study, before anything is trained."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from oncofed.data.drugs.screen import load_screen
from oncofed.data.follow_up import follow_up
from oncofed.data.inspection import Finding, Inspection
from oncofed.data.loading import load_runs, merge_replicates
from oncofed.data.names import positions
from oncofed.data.splitting import split
from oncofed.errors import InputError
from oncofed.files import Place, refuse_existing
from oncofed.progress import track
from oncofed.report.page import slug
from oncofed.report.quality import quality_page
from oncofed.study.loading import StudyLike, load_study, read_toml, validate
from oncofed.study.schema import Study
from oncofed.study.sources import Source


@dataclass(frozen=True)
class Checked:
    name: str
    findings: list[Finding]
    report: Path | None

    @property
    def ready(self) -> bool:
        return not any(finding.blocks for finding in self.findings)


def check(
    study: StudyLike,
    out: Place | None = None,
    *,
    site: str | None = None,
    files: Place | None = None,
    umap: bool = True,
    overrides: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> list[Checked]:
    """One verdict for `[data]`, or for each `[sites.NAME]`; with `out`, a report for each too.

    At a real site, `study` may be the coordinator's proposal, and `files` is its `site.toml`.
    """
    if isinstance(study, str | PathLike) and Path(study).suffix == ".json":
        from oncofed.site.proposal import Proposal

        study = Proposal.read(Path(study)).study
    study = load_study(study, overrides)
    if files is not None:
        study = _with_files(study, Path(files))
    sources = study.sources()
    names = list(sources)
    if site is not None:
        if (position := positions([site], names)[0]) < 0:
            known = f"Choose from {', '.join(names)}." if study.sites else "Leave --site out."
            raise InputError(f"The study has no [sites.{site}]. {known}")
        names = [names[position]]
    if out is not None:
        refuse_existing(Path(out), overwrite)
    checked = []
    for number, name in enumerate(track(names, "Checking", len(names)), 1):
        inspection, findings = _inspect(sources[name], study)
        report, title = None, name or study.title or "This site"
        if out is not None:
            folder = Path(out, f"{number}-{slug(name)}" if len(names) > 1 else "")
            report = folder / "report.html"
            _refuse_a_result(folder)
            quality_page(title, inspection, findings, umap).write(report, numbers="figures")
        checked.append(Checked(title, findings, report))
    return checked


def _with_files(study: Study, path: Path) -> Study:
    from oncofed.workflow.member import SiteFile

    own = validate(SiteFile, read_toml(path), str(path), path.parent)
    policy = study.policy.tightened(own.policy)
    return study.model_copy(update={"data": own.data, "sites": {}, "policy": policy})


def _refuse_a_result(folder: Path) -> None:
    if (folder / "results.json").exists():
        raise InputError(f"{folder} holds a study's result and its report. Choose another folder.")


def _inspect(source: Source, study: Study) -> tuple[Inspection | None, list[Finding]]:
    """A fault that stops the reading is a finding too, so that other sites are still checked."""
    try:
        if study.task.startswith("drug"):
            cohort = load_screen(source, study)
            runs = load_runs(source, study) if source.replicates else cohort
        else:
            runs = load_runs(source, study)
            cohort = split(merge_replicates(runs, source, study), source, study)
        if study.time and study.event:
            follow_up(cohort.sheet, study.time, study.event)
        inspection = Inspection(runs, cohort, source, study)
        return inspection, inspection.findings()
    except InputError as error:
        return None, [Finding(str(error), blocks=True)]
