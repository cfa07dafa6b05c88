"""A site's audit log: one JSON line an event, each holding the hash of the line before it.

The log is also the site's only record of what is approved and what was asked, so nothing can be
released without being in it.
"""

import fcntl
import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from io import BufferedRandom
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from oncofed.errors import InputError
from oncofed.files import write_bytes
from oncofed.records import Record
from oncofed.site.documents import FORMAT, check_format
from oncofed.study.differential_privacy import Budget

Kind = Literal["approved", "withdrawn", "answered", "repeated", "refused", "finished"]


class Event(Record):
    format: int = FORMAT
    time: str
    event: Kind
    study: str
    """The hash of the proposal."""
    number: int | None = None
    operation: str | None = None
    release: str | None = None
    request: str | None = None
    answer: str | None = None
    """SHA-256 of the bytes that came in, and of those that went out."""
    size: int | None = None
    data: str | None = None
    """With an approval: the hash of the data that it is for."""
    epsilon: float | None = None
    delta: float | None = None
    """With an approval: what the study spends, if it is under differential privacy."""
    reason: str | None = None
    previous: str


@dataclass
class History:
    """What the log says of one study."""

    data: str | None = None
    budget: Budget | None = None
    withdrawn: bool = False
    finished: bool = False
    answered: dict[int, Event] = field(default_factory=dict)
    counts: Counter[str | None] = field(default_factory=Counter)
    refusals: int = 0
    bytes_sent: int = 0

    @property
    def state(self) -> str:
        states = {"withdrawn": self.withdrawn, "finished": self.finished, "approved": self.data}
        return next((name for name, holds in states.items() if holds), "not approved")

    def take(self, event: Event) -> None:
        self.data = event.data or self.data
        if event.epsilon and event.delta:
            self.budget = Budget(epsilon=event.epsilon, delta=event.delta)
        self.withdrawn |= event.event == "withdrawn"
        self.finished |= event.event == "finished"
        self.refusals += event.event == "refused"
        self.bytes_sent += event.size or 0
        if event.event == "answered" and event.number is not None:
            self.answered[event.number] = event
            self.counts[event.operation] += 1


class AuditLog:
    """Reading verifies. Several processes may share the file: a steward acts while a site runs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.length = 0
        self.head = "0" * 64
        self.studies: defaultdict[str, History] = defaultdict(History)
        self._read_to = 0
        # No later line vouches for the last one, so its hash is kept beside the log.
        self._head_file = path.with_suffix(".head")
        with self._up_to_date():
            pass

    def history(self, study: str) -> History:
        with self._up_to_date():
            return self.studies[study]

    def budgets(self, but: str | None = None) -> list[Budget]:
        """What the studies, `but` for one, have spent or may still spend. Approval sets a study's
        whole budget aside; only withdrawing before the first answer gives it back."""
        with self._up_to_date():
            return [
                one.budget
                for study, one in self.studies.items()
                if one.budget and study != but and (one.answered or not one.withdrawn)
            ]

    def record(self, event: Kind, study: str, **details: Any) -> None:
        """Returns once the event is on disk."""
        with self._up_to_date() as file:
            time = datetime.now(UTC).isoformat(timespec="seconds")
            entry = Event(time=time, event=event, study=study, previous=self.head, **details)
            line = entry.model_dump_json(exclude_none=True).encode() + b"\n"
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
            self._take(line)
            write_bytes(self._head_file, self.head.encode())

    @contextmanager
    def _up_to_date(self) -> Iterator[BufferedRandom]:
        with self.path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            seen = {self.head}
            file.seek(self._read_to)
            for line in file:
                if line.endswith(b"\n"):
                    self._take(line)
                    seen.add(self.head)
            kept = self._head_file.read_text() if self._head_file.exists() else ""
            if (kept and kept not in seen) or os.fstat(file.fileno()).st_size < self._read_to:
                raise self._broken("its last entries were changed or removed")
            if file.tell() > self._read_to:
                # Half a line is a write cut short by a crash, before anything was sent.
                file.truncate(self._read_to)
            yield file

    def _take(self, line: bytes) -> None:
        try:
            check_format(line, self.path)
            event = Event.model_validate_json(line)
        except ValidationError:
            raise self._broken(f"line {self.length + 1} is not an entry") from None
        if event.previous != self.head:
            raise self._broken(f"line {self.length + 1} does not follow from the line before it")
        self.studies[event.study].take(event)
        self.head = hashlib.sha256(line).hexdigest()
        self.length += 1
        self._read_to += len(line)

    def _broken(self, how: str) -> InputError:
        return InputError(
            f"{self.path} has been altered: {how}. The site answers nothing until it is restored."
        )
