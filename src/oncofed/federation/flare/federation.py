"""The deployment's federation, and the loop that carries a study through faults."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol

from pydantic import ValidationError
from safetensors import SafetensorError

from oncofed.errors import Interrupted, Refusal
from oncofed.federation.flare.link import Link
from oncofed.federation.interface import Federation
from oncofed.federation.journal import Journal
from oncofed.site.answer import Answer, is_finite
from oncofed.site.deployment import FINISH
from oncofed.site.proposal import Proposal
from oncofed.site.request import Request, pack_request

# Names of features are the most that any site discloses.
LARGEST_DISCLOSURE = 2**26

logger = logging.getLogger(__name__)


class Carrier(Protocol):
    def broadcast(self, message: bytes) -> Iterable[tuple[str, bytes]]: ...


class Deployed(Federation):
    def __init__(
        self,
        proposal: Proposal,
        carrier: Carrier,
        journal: Journal | None = None,
        report: Callable[[str], None] = lambda _: None,
    ) -> None:
        super().__init__(proposal.names, journal)
        self._carrier, self._report = carrier, report
        list(self._send(proposal.digest.encode()))

    def exchange(self, number: int, request: Request) -> Iterator[tuple[str, Answer]]:
        self._report(f"Request {number} ({type(request).__name__}).")
        check = 0
        for site, answer in self._send(pack_request(number, request)):
            check += answer.check
            yield site, answer
        if check % 2**64:
            raise Refusal(
                f"The masks of request {number} do not cancel, so its sum would be noise. "
                "A site has used other keys than the proposal's, or answered another request."
            )

    def finish(self) -> None:
        """One site's trouble with its own report must not cost the others their study."""
        self._report("The sites are writing their own reports.")
        try:
            list(self._send(FINISH))
        except Refusal as refusal:
            logger.warning("%s\nSubmit again to have that site write its own report.", refusal)

    def _send(self, message: bytes) -> Iterator[tuple[str, Answer]]:
        refusals: dict[str, list[str]] = {}
        for site, packed in self._carrier.broadcast(message):
            answer = _unpack(packed)
            if answer.refusal is None:
                yield site, answer
            else:
                text = "".join(filter(str.isprintable, answer.refusal[:1000]))
                refusals.setdefault(text, []).append(f"'{site}'")
        if refusals:
            raise Refusal(
                "\n".join(f"Site {', '.join(sorted(who))}: {why}" for why, who in refusals.items())
            )


def _unpack(packed: bytes) -> Answer:
    try:
        answer = Answer.unpack(packed)
    except SafetensorError, KeyError, ValidationError:
        return Answer(refusal="Its answer is malformed, or over 1 GiB.")
    if not is_finite(answer.disclosed):
        return Answer(refusal="Its answer holds a number that is not finite.")
    vector_bytes = 0 if answer.vector is None else answer.vector.nbytes
    if len(packed) - vector_bytes > LARGEST_DISCLOSURE:
        return Answer(refusal="Its answer is oversized.")
    return answer


def persevere[T](
    workspace: Path,
    proposal: Proposal,
    journal: Journal | None,
    study: Callable[[Deployed], T],
    report: Callable[[str], None],
) -> T:
    """Run `study` to its end over the server in `workspace`, waiting for whoever is missing.

    `report` hears of every step and every wait, and may raise to give up.
    """
    names = {one.identity: one.name for one in proposal.participants}
    said = ""
    while True:
        try:
            with Link.open(workspace, names) as link:
                federation = Deployed(proposal, link, journal, report)
                logger.info(said := "Every site is connected.")
                return study(federation)
        except Interrupted as interruption:
            report(str(interruption))
            if str(interruption) != said:
                logger.info("%s", said := str(interruption))
            time.sleep(0.3)
