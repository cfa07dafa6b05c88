"""Patient-level differential privacy: `[privacy]`."""

from collections import Counter
from os import PathLike
from pathlib import Path

from pydantic import Field, ValidationInfo, field_validator

from oncofed.study.section import Section


class Budget(Section):
    epsilon: float = Field(gt=0, le=100)
    """What one patient's presence may change, over all releases together."""
    delta: float = Field(1e-5, gt=0, le=0.01)
    """The chance allowed for the guarantee to fail."""


class DifferentialPrivacy(Budget):
    classes: tuple[str, ...] = Field(min_length=2)
    """The classes, declared beforehand: a list, or a text file with one name a line."""
    features: tuple[str, ...] = Field(min_length=1)
    """The features, declared in the same way."""

    @field_validator("classes", "features", mode="before")
    @classmethod
    def _read_file(cls, value: object, info: ValidationInfo) -> object:
        if not isinstance(value, str | PathLike):
            return value
        if info.context is None:
            raise ValueError("expected a list of names")  # a shared study names no file
        path = info.context["folder"] / Path(value)
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except OSError, UnicodeDecodeError:
            raise ValueError(f"{path} cannot be read as UTF-8 text") from None
        return [line.strip() for line in lines if line.strip()]

    @field_validator("classes", "features")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{name!r} is listed twice")
        return names
