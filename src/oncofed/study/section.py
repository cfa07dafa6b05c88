"""What every table of a study file has in common."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationInfo, WithJsonSchema


class Section(BaseModel):
    """A field's docstring is its entry in the manual."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
    )


def _locate(value: object, info: ValidationInfo) -> object:
    if isinstance(value, str | PathLike):
        return (info.context or {}).get("folder", Path()) / Path(value).expanduser()
    if isinstance(value, int | float | list | dict):
        raise ValueError("expected a file's path")
    return value


# A path, relative to the study file; through the Python API also a DataFrame or an AnnData.
Table = Annotated[Any, PlainValidator(_locate), WithJsonSchema({"type": "path"})]
