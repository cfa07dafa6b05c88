"""The gate of a real site: approval, counts that outlive a restart, masks and the audit log."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oncofed.errors import Refusal
from oncofed.site.answer import LARGEST, Answer
from oncofed.site.audit import AuditLog, Event, History
from oncofed.site.gate import Gate
from oncofed.site.masks import Masks
from oncofed.site.proposal import Proposal
from oncofed.site.request import Release, Request, unpack_request
from oncofed.study.privacy import Policy

# Answers stored for a coordinator that resumes: more than any round has.
_STORED = 8


class DeployedGate(Gate):
    def __init__(
        self, proposal: Proposal, policy: Policy, mask_key: str, log: AuditLog, folder: Path
    ) -> None:
        study = proposal.study
        super().__init__(study, study.policy.tightened(policy), len(proposal.participants))
        self._digest, self._log, self._folder = proposal.digest, log, folder
        keys = [one.mask_key for one in proposal.participants]
        self._masks = Masks(mask_key, keys, proposal.digest)

    def pass_through(self, message: bytes, answer: Callable[[int, Request], Answer]) -> bytes:
        """Turn a packed request into the bytes that may leave; `answer` is the site's method.

        A request's number and hash fix its masks. So a number is used in sequence and for one
        request only, and whatever is sent for it again is the same to the last bit.
        """
        history = approved(self._log, self._digest)
        number, request = unpack_request(message)
        self._request = hashlib.sha256(message).hexdigest()
        earlier = history.answered.get(number)
        if earlier is None and number != len(history.answered) + 1:
            raise Refusal(f"Request {number} is out of sequence.")
        if earlier is not None and earlier.request != self._request:
            raise Refusal(f"Request {number} is not the one that was answered under that number.")

        # What stays at the site is done again: that is how a resumed study sets the site up.
        stays = request.release == Release.STAYS
        packed = self._stored(earlier) if earlier and not stays else None
        if packed is None:
            if earlier and not stays and self.study.privacy:
                # A second draw of the noise would spend budget that nobody has counted.
                raise _unrepeatable(number)
            packed = answer(number, request).pack()
        if len(packed) > LARGEST:
            raise Refusal("The answer is over 1 GiB. Choose fewer features or a smaller model.")
        sent = hashlib.sha256(packed).hexdigest()
        if earlier is not None and earlier.answer != sent:
            raise _unrepeatable(number)
        if earlier is None and not stays:
            self._store(number, packed)

        # The steward may have withdrawn while the site computed.
        approved(self._log, self._digest)
        self._log.record(
            "repeated" if earlier else "answered",
            self._digest,
            number=number,
            operation=type(request).__name__,
            release=request.release,
            request=self._request,
            answer=sent,
            size=len(packed),
        )
        return packed

    def admit(self, number: int, request: Request) -> None:
        history, kind = self._log.history(self._digest), type(request)
        self.counts[kind] = history.counts[kind.__name__] - (number in history.answered)
        super().admit(number, request)

    def release(self, number: int, request: Request, result: dict[str, Any] | None) -> Answer:
        answer = super().release(number, request, result)
        if answer.vector is None:
            return answer
        return answer.replace(check=self._masks.apply(answer.vector, self._request))

    def _store(self, number: int, packed: bytes) -> None:
        # Written over in place, which is fastest: the logged hash tells if a crash spoilt it.
        with os.fdopen(os.open(self._slot(number), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as slot:
            slot.write(packed)
            slot.truncate()

    def _stored(self, event: Event) -> bytes | None:
        slot = self._slot(event.number or 0)
        packed = slot.read_bytes() if slot.exists() else b""
        return packed if hashlib.sha256(packed).hexdigest() == event.answer else None

    def _slot(self, number: int) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        return self._folder / f"answer-{number % _STORED}"


def _unrepeatable(number: int) -> Refusal:
    return Refusal(
        f"The answer to request {number} can no longer be repeated. Restore the study's folder "
        "at the coordinator, or propose the study again."
    )


def approved(log: AuditLog, study: str) -> History:
    history = log.history(study)
    if history.withdrawn:
        raise Refusal(
            "The site has withdrawn from this study. To refit without it, propose the study again "
            "with --without; every remaining steward must approve that."
        )
    if history.data is None:
        raise Refusal(
            f"The steward has not approved a study with the hash {study}. Any change to a "
            "proposal, its participants included, needs new approval."
        )
    return history
