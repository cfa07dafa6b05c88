"""Output that is whole or absent, and never replaces a result unasked."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from oncofed.errors import InputError

type Place = str | PathLike[str]


def refuse_existing(path: Path, overwrite: bool) -> None:
    occupied = any(path.iterdir()) if path.is_dir() else path.exists()
    if occupied and not overwrite:
        raise InputError(f"{path} already exists. Choose another place, or pass --overwrite.")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft's path; it becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The draft keeps the suffixes, from which pandas picks a format.
    draft = path.with_name(f".draft.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(content)
