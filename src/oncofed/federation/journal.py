"""The coordinator's record of a study in progress, from which it resumes.

Resuming is running the study again: answered requests are read from here, and a loop goes on
from its last round.
"""

from pathlib import Path
from typing import TypeVar

from oncofed.errors import InputError
from oncofed.files import write_bytes
from oncofed.records import Arrays, Json, Record

FORMAT = 1
S = TypeVar("S", bound=Record)


class Reply(Record):
    format: int = FORMAT
    operation: str
    sums: Arrays = {}
    disclosed: dict[str, Json] = {}


class Checkpoint(Record):
    format: int = FORMAT
    rounds_done: int
    requests_made: int
    state: str
    tensors: Arrays


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def reply(self, number: int, operation: str) -> Reply | None:
        reply = self._read(Reply, f"reply-{number}")
        if reply is not None and reply.operation != operation:
            raise InputError(f"{self.folder} records another study. Remove it to start afresh.")
        return reply

    def record_reply(self, number: int, reply: Reply) -> None:
        write_bytes(self.folder / f"reply-{number}", reply.pack())

    def checkpoint(self, loop: int) -> Checkpoint | None:
        return self._read(Checkpoint, f"loop-{loop}")

    def record_round(self, loop: int, rounds_done: int, requests_made: int, state: Record) -> None:
        text, tensors = state.split()
        checkpoint = Checkpoint(
            rounds_done=rounds_done, requests_made=requests_made, state=text, tensors=tensors
        )
        write_bytes(self.folder / f"loop-{loop}", checkpoint.pack())

    def _read(self, kind: type[S], name: str) -> S | None:
        path = self.folder / name
        return kind.unpack(path.read_bytes()) if path.exists() else None
