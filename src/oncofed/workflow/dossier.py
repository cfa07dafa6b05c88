"""Gather a steward's dossier: the rules that the gate enforces, and sizes from a dry run."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oncofed.data.cohort import Cohort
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
        conduct(InProcess({"site": _trainable(cohort, study)}, study, gate=Measuring), study)
    return largest


def _trainable(cohort: Cohort, study: Study) -> Cohort:
    """A site with one cancer gets a made-up second, and one that only tests some training."""
    coin = keys_of(cohort.patients) % 4
    if cohort.test.all():
        cohort = replace(cohort, test=coin == 0)
    if study.label and not study.privacy:
        labels = cohort.sheet[study.label]
        patients = labels[~cohort.test].value_counts()
        if (patients >= 2 * study.min_class_size).sum() < 2:
            halves = np.where(coin % 2, "one class", "another class")
            cohort = replace(cohort, sheet=cohort.sheet.assign(**{study.label: halves}))
    return cohort
