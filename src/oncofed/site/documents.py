"""The small JSON files that sites and their coordinator keep, or send each other by hand."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from oncofed.errors import InputError
from oncofed.files import whole_file
from oncofed.records import Record

FORMAT = 1


class _Versioned(BaseModel):
    format: int


def check_format(text: str | bytes, path: Path) -> None:
    """Look at the format of a stored JSON object before anything else in it, so that a newer
    release's file is not taken for a damaged one. Raises `ValidationError` if it has none."""
    if (found := _Versioned.model_validate_json(text).format) != FORMAT:
        raise InputError(f"{path} has format {found}; this oncofed reads {FORMAT}. Upgrade it.")


class Document(Record):
    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> Self:
        what = cls.__name__.lower()
        try:
            text = path.read_text(encoding="utf-8-sig")
            check_format(text, path)
            return cls.model_validate_json(text)
        except FileNotFoundError:
            raise InputError(f"{path} does not exist. {cls.origin()}") from None
        except UnicodeDecodeError, ValidationError:
            raise InputError(f"{path} is damaged, or no {what} file. {cls.origin()}") from None

    def write(self, path: Path, private: bool = False) -> None:
        with whole_file(path) as draft:
            mode = 0o600 if private else 0o666
            with os.fdopen(
                os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb"
            ) as file:
                file.write(self.model_dump_json(indent=1).encode() + b"\n")

    @classmethod
    def origin(cls) -> str:
        """A subclass's docstring is one sentence that says where the file comes from."""
        return cls.__doc__ or ""


@contextmanager
def sole_user(folder: Path, otherwise: str) -> Iterator[None]:
    """Keeps a second process out of a folder. The lock ends with its holder, however that ends."""
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: {otherwise}") from None
        yield
