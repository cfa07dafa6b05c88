"""Gather a steward's dossier: the rules that the gate enforces, and sizes from a dry run."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oncofed.data.cohort import Cohort, pool
from oncofed.data.keys import keys_of
from oncofed.errors import OncofedError
from oncofed.federation.in_process import InProcess
from oncofed.report.dossier import Dossier, MessageKind
from oncofed.site.answer import Answer
from oncofed.site.deployment import Deployment
from oncofed.site.gate import OpenGate
from oncofed.site.operations.outcome import Names
from oncofed.site.proposal import Proposal, study_folder
from oncofed.site.request import Request, operations
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study
from oncofed.training.conduct import conduct
from oncofed.workflow.membership import Inventory

_ENOUGH = 200  # training patients for every kind of request to be made


def write_dossier(deployment: Deployment, proposal: Proposal) -> Path:
    ready, gate = deployment.set_up(proposal)
    site = ready.workspace
    folder = study_folder(deployment.folder, proposal.digest)
    names = _names(site) if Names.__name__ in proposal.rules else {}
    Inventory(site=site.name, study=site.study.digest(), names=names).write(
        folder / "inventory.json"
    )
    largest = _dry_run(site.cohort, site.study)
    messages = []
    for name, rule in proposal.rules.items():
        size, answer = largest.get(name, (None, Answer()))
        content = {entry.name: entry.shape for entry in answer.layout}
        content |= dict.fromkeys(answer.disclosed or {}, ())
        description = operations()[name].description()
        messages.append(MessageKind(name, rule.release, description, rule.most, size, content))
    earlier = {
        digest: history
        for digest, history in deployment.log.studies.items()
        if history.answered and digest != proposal.digest
    }
    dossier = Dossier(
        site=site.name,
        proposal=proposal,
        patients=gate.patients,
        knows_patients=set(site.cohort.patients) != set(site.cohort.sheet.index),
        policy=site.policy,
        messages=messages,
        names=names,
        earlier={
            digest: sorted(set(deployment.proposal(digest).names) ^ set(proposal.names))
            for digest in earlier
        },
        spending=deployment.spent(proposal),
        without_noise=[digest for digest, history in earlier.items() if not history.budget],
    )
    dossier.write(folder / "dossier.html")
    return folder / "dossier.html"


def _names(site: Workspace) -> dict[str, list[str]]:
    """Exactly the names that the study would disclose."""
    disclosed = Names().perform(site)
    found = {**disclosed, **disclosed["outcome"]}
    return {
        kind: [name for name in names if name]
        for kind, names in found.items()
        if isinstance(names, list) and all(isinstance(name, str) for name in names)
    }


def _dry_run(cohort: Cohort, study: Study) -> dict[str, tuple[int, Answer]]:
    """Each operation's largest answer, with its bytes, in a brief study of this site alone."""
    largest: dict[str, tuple[int, Answer]] = {}

    class Measuring(OpenGate):
        def release(self, number: int, request: Request, result: dict[str, Any] | None) -> Answer:
            answer, name = super().release(number, request, result), type(request).__name__
            if (size := len(answer.pack())) > largest.get(name, (0,))[0]:
                largest[name] = size, answer.replace(vector=None)
            return answer

    # Sizes do not depend on how long the training lasts.
    brief = {"rounds": 1, "epochs": 1}
    changes = {
        # Nor on the noise, which would drown one site.
        "privacy": study.privacy and study.privacy.model_copy(update={"epsilon": 1e4}),
        "training": study.training.model_copy(update=brief),
        "grid": {key: values for key, values in study.grid.items() if key not in brief},
    }
    study = study.model_copy(update=changes)
    # What a site cannot do alone is shown as not measured.
    with suppress(OncofedError):
        conduct(InProcess(_made_up_sites(cohort, study), study, gate=Measuring), study)
    return largest


def _made_up_sites(cohort: Cohort, study: Study) -> dict[str, Cohort]:
    """Some requests come only with enough sites, training patients and classes, so whatever this
    site lacks is made up from its own samples."""
    if study.hold_out != "samples":
        return {"site": cohort}
    if cohort.test.all():
        cohort = _with_training(cohort)
    copies = -(-_ENOUGH // len(set(cohort.patients[~cohort.test])))
    cohort = pool([_as_others(cohort, number) for number in range(copies)])
    keys = keys_of(cohort.patients)
    if study.label and not study.privacy:
        patients = cohort.sheet[study.label][~cohort.test].value_counts()
        if (patients >= 2 * study.min_class_size).sum() < 2:
            halves = np.where(keys % 2, "one class", "another class")
            cohort = replace(cohort, sheet=cohort.sheet.assign(**{study.label: halves}))
    return {f"site {number}": cohort.take(keys % 3 == number) for number in range(3)}


def _with_training(cohort: Cohort) -> Cohort:
    test, responses = keys_of(cohort.patients) % 4 == 0, cohort.responses
    if responses is not None:
        responses = responses.assign(test=responses["sample_id"].isin(cohort.sheet.index[test]))
    return replace(cohort, test=test, responses=responses)


def _as_others(cohort: Cohort, number: int) -> Cohort:
    """The same samples, as if from other patients."""
    responses = cohort.responses
    if responses is not None:
        responses = responses.assign(unit=responses["unit"] + number)
    patients = np.array([f"{patient} {number}" for patient in cohort.patients], object)
    return replace(cohort, patients=patients, responses=responses)
