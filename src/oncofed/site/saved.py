"""Records on disk from which a study resumes, at a site or at the coordinator."""

from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError
from safetensors import SafetensorError

from oncofed.errors import InputError
from oncofed.files import write_bytes
from oncofed.records import Record


class Saved(Record):
    format: Literal[1] = 1

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if there is no such file."""
        try:
            return cls.unpack(path.read_bytes())
        except FileNotFoundError:
            return None
        except SafetensorError, KeyError, ValidationError:
            raise InputError(
                f"The checkpoint {path} is damaged, or in another release's format. Finish with "
                "the oncofed that began the study, or start it afresh: remove a rehearsal's "
                "checkpoints, and propose a consortium's study again."
            ) from None

    def write(self, path: Path) -> None:
        write_bytes(path, self.pack())
