"""All that the coordinator can do: ask for a sum, ask for a disclosure, or tell the sites."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from time import monotonic

import numpy as np

from oncofed.errors import Interrupted, Refusal
from oncofed.federation.journal import Journal, Reply
from oncofed.progress import track
from oncofed.records import Arrays, Json, Record
from oncofed.site.answer import Answer, Entry, decode
from oncofed.site.request import Release, Request


class Federation(ABC):
    def __init__(self, sites: Sequence[str], journal: Journal | None = None) -> None:
        self.sites = tuple(sites)
        self.journal = journal
        self.requests_made = 0
        self._in_loop = False

    @abstractmethod
    def exchange(self, number: int, request: Request) -> Iterable[tuple[str, Answer]]:
        """Carry one request to every site, and bring back their answers."""

    def sum(self, request: Request) -> Arrays:
        assert request.release == Release.SUM
        return self._ask(request).sums

    def disclose(self, request: Request) -> dict[str, Json]:
        assert request.release == Release.DISCLOSURE
        return self._ask(request).disclosed

    def tell(self, request: Request) -> None:
        """Never journalled: a study that resumes sets its sites up again."""
        assert request.release == Release.STAYS
        self.requests_made += 1
        self._collect(request)

    def rounds[S: Record](
        self,
        what: str,
        state: S,
        step: Callable[[S, int], S],
        count: int,
        until: Callable[[S], bool] = lambda _: False,
    ) -> S:
        """Apply `step(state, round)` up to `count` times, with checkpoints.

        `requests_made`, read just before this call, names the loop to a site's `Memory`.
        """
        loop, done = self.requests_made, 0
        if self.journal and (saved := self.journal.checkpoint(loop)):
            state = type(state).join(saved.state, saved.tensors)
            done, self.requests_made = saved.rounds_done, saved.requests_made
        self._in_loop, unsaved, saved_at = True, None, monotonic()
        try:
            for round in track(range(done, count), what, count, done):
                if until(state):
                    break
                state = step(state, round)
                unsaved = round + 1, self.requests_made, state
                if self.journal and monotonic() - saved_at >= self.journal.pause:
                    self.journal.record_round(loop, *unsaved)
                    unsaved, saved_at = None, monotonic()
        finally:
            self._in_loop = False
            if self.journal and unsaved:
                self.journal.record_round(loop, *unsaved)
        return state

    def _ask(self, request: Request) -> Reply:
        self.requests_made += 1
        journal = None if self._in_loop else self.journal
        if journal and (reply := journal.reply(self.requests_made, type(request).__name__)):
            return reply
        reply = self._collect(request)
        if journal:
            journal.record_reply(self.requests_made, reply)
        return reply

    def _collect(self, request: Request) -> Reply:
        layout: list[Entry] = []
        total, disclosed = None, {}
        for site, answer in self.exchange(self.requests_made, request):
            disclosed[site] = answer.disclosed or {}
            if request.release != Release.SUM:
                continue
            vector, size = answer.vector, sum(entry.size for entry in answer.layout)
            fits = vector is not None and vector.dtype == np.int64 and vector.shape == (size,)
            if vector is None or not fits or (total is not None and answer.layout != layout):
                raise Refusal(f"The answer of site '{site}' is malformed, or unlike the others.")
            # Masks cancel in this addition, which wraps around at 64 bits.
            total = vector.copy() if total is None else np.add(total, vector, out=total)
            layout = answer.layout
        if missing := [site for site in self.sites if site not in disclosed]:
            raise Interrupted(f"No answer from {', '.join(missing)}.")
        return Reply(
            operation=type(request).__name__,
            sums={} if total is None else decode(layout, total),
            disclosed={site: disclosed[site] for site in self.sites},
        )
