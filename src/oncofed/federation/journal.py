"""The coordinator's record of a study in progress, from which it resumes.

Resuming is running the study again: answered requests are read from here, and a loop goes on
from its last round.
"""

from pathlib import Path

from oncofed.errors import InputError
from oncofed.records import Arrays, Json, Record
from oncofed.site.saved import Saved


class Reply(Saved):
    operation: str
    sums: Arrays = {}
    disclosed: dict[str, Json] = {}


class Checkpoint(Saved):
    rounds_done: int
    requests_made: int
    state: str
    tensors: Arrays


class Journal:
    def __init__(self, folder: Path, pause: float = 0) -> None:
        """A loop that goes well may skip its checkpoints for `pause` seconds."""
        self.folder, self.pause = folder, pause

    def reply(self, number: int, operation: str) -> Reply | None:
        reply = Reply.read(self.folder / f"reply-{number}")
        if reply is not None and reply.operation != operation:
            raise InputError(f"{self.folder} records another study. Remove it to start afresh.")
        return reply

    def record_reply(self, number: int, reply: Reply) -> None:
        reply.write(self.folder / f"reply-{number}")

    def checkpoint(self, loop: int) -> Checkpoint | None:
        return Checkpoint.read(self.folder / f"loop-{loop}")

    def record_round(self, loop: int, rounds_done: int, requests_made: int, state: Record) -> None:
        text, tensors = state.split()
        checkpoint = Checkpoint(
            rounds_done=rounds_done, requests_made=requests_made, state=text, tensors=tensors
        )
        checkpoint.write(self.folder / f"loop-{loop}")
