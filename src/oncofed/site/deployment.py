"""A site in a real consortium: what its steward decides, and what it does with each message.

A conversation opens with the hash of a proposal, goes on with packed requests, and may close with
`FINISH`. Every reply is a packed `Answer`.
"""

import logging
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from oncofed.data.cohort import Cohort
from oncofed.errors import InputError, OncofedError, Refusal
from oncofed.site.answer import Answer
from oncofed.site.audit import AuditLog
from oncofed.site.deployed_gate import DeployedGate, approved
from oncofed.site.masks import public_half
from oncofed.site.memory import Memory
from oncofed.site.noise import Spending, check_budget, spent
from oncofed.site.proposal import Participant, Proposal, study_folder
from oncofed.site.site import Site
from oncofed.site.workspace import Workspace
from oncofed.study.differential_privacy import Budget
from oncofed.study.privacy import Policy
from oncofed.study.schema import Study

FINISH = b"finish"

logger = logging.getLogger(__name__)


@dataclass
class Deployment:
    name: str
    folder: Path
    mask_key: str
    policy: Policy
    budget: Budget | None
    """The most that all the site's studies together may spend."""
    load: Callable[[Study], Cohort]
    finish: Callable[[Workspace, Path], None]
    """Writes the site's own results into the given folder."""
    log: AuditLog = field(init=False)

    def __post_init__(self) -> None:
        self.log = AuditLog(self.folder / "audit.jsonl")

    def set_up(self, proposal: Proposal) -> tuple[Site, DeployedGate]:
        """Raises unless this site, with its data, policy and budget, could take part."""
        me = Participant(name=self.name, mask_key=public_half(self.mask_key))
        if me not in proposal.participants:
            raise Refusal(f"The proposal does not list '{self.name}' with this site's own key.")
        if self.budget:
            check_budget(self.budget, self.log.budgets(but=proposal.digest), proposal.study.privacy)
        state = study_folder(self.folder, proposal.digest) / "state"
        gate = DeployedGate(proposal, self.policy, self.mask_key, self.log, state)
        return Site(self.name, self.load(proposal.study), proposal.study, gate, Memory(state)), gate

    def approve(self, proposal: Proposal, few_sites: bool = False) -> None:
        """The approval is for the data as they are now: with one patient fewer, the same sums
        would expose that patient."""
        if len(proposal.trainers) < 3 and not few_sites:
            raise Refusal(
                "Fewer than three sites train in this study, so masks cannot hide this site's "
                "answers from the other participants. To consent to that, add --few-sites."
            )
        data = self.set_up(proposal)[0].workspace.cohort.fingerprint()
        history = self.log.history(proposal.digest)
        if history.withdrawn or (history.answered and history.data != data):
            raise Refusal(
                "The site has withdrawn from this study, or has answered it from other data. "
                "Ask the coordinator for a new proposal."
            )
        proposal.write(study_folder(self.folder, proposal.digest) / "proposal.json")
        privacy = proposal.study.privacy
        spends = {"epsilon": privacy.epsilon, "delta": privacy.delta} if privacy else {}
        self.log.record("approved", proposal.digest, data=data, **spends)

    def withdraw(self, study: str) -> None:
        approved(self.log, study)
        self.log.record("withdrawn", study)
        shutil.rmtree(study_folder(self.folder, study) / "state", ignore_errors=True)

    def spent(self, proposal: Proposal | None = None) -> Spending | None:
        """What the approved studies spend together, with this one if it is given."""
        budgets = self.log.budgets(but=proposal.digest if proposal else None)
        if proposal and proposal.study.privacy:
            budgets.append(proposal.study.privacy)
        if not budgets and not self.budget:
            return None
        delta = (self.budget or budgets[-1]).delta
        return Spending(spent(budgets, delta), delta, self.budget.epsilon if self.budget else None)

    def proposal(self, study: str) -> Proposal:
        proposal = Proposal.read(study_folder(self.folder, study) / "proposal.json")
        if proposal.digest != study:
            raise Refusal("The site's copy of the proposal was altered after its approval.")
        return proposal

    def refuse(self, study: str, reason: str) -> bytes:
        self.log.record("refused", study, reason=reason)
        logger.info("Refused: %s", reason)
        return Answer(refusal=reason).pack()


class Conversation:
    """One FLARE job's messages. Each job starts from a fresh workspace."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._study = ""
        self._opened: tuple[Site, DeployedGate] | None = None

    def __call__(self, message: bytes) -> bytes:
        try:
            if self._opened is None:
                self._open(message)
            elif message == FINISH:
                self._finish(self._opened[0].workspace)
            else:
                site, gate = self._opened
                return gate.pass_through(message, site.answer)
            return Answer().pack()
        except Refusal as refusal:
            return self._deployment.refuse(self._study, str(refusal))
        except Exception as error:
            # Any other text may quote the data, so only the site's own screen shows it.
            expected = isinstance(error, OncofedError | OSError)
            logger.error("Site '%s': %s", self._deployment.name, error, exc_info=not expected)
            reason = "The site met a problem, whose details are shown at the site only."
            return self._deployment.refuse(self._study, reason)

    def _open(self, message: bytes) -> None:
        if not re.fullmatch(rb"[0-9a-f]{64}", message):
            raise Refusal("The first message must be the hash of an approved study.")
        self._study = message.decode()
        history = approved(self._deployment.log, self._study)
        site, gate = self._deployment.set_up(self._deployment.proposal(self._study))
        if site.workspace.cohort.fingerprint() != history.data:
            raise Refusal(
                "The site's data have changed since its steward approved the study. Restore "
                "them, or approve again; a study that has begun needs a new proposal."
            )
        self._opened = site, gate
        logger.info(
            "Study %s is open, with %d requests answered.", self._study[:12], len(history.answered)
        )

    def _finish(self, workspace: Workspace) -> None:
        deployment = self._deployment
        if approved(deployment.log, self._study).finished:
            return
        if workspace.model is None:
            raise InputError("The study ended without a model.")
        folder = study_folder(deployment.folder, self._study)
        deployment.finish(workspace, folder)
        deployment.log.record("finished", self._study)
        logger.info("Study %s is finished. See %s.", self._study[:12], folder)
