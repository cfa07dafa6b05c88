"""Read a study file, apply `--set` overrides, and explain what is wrong with it."""

import difflib
import tomllib
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from oncofed.errors import InputError
from oncofed.files import Place
from oncofed.study.schema import Study

FORMAT = 1
type StudyLike = Study | Mapping[str, Any] | Place


def load_study(study: StudyLike, overrides: Mapping[str, Any] | None = None) -> Study:
    """A study from its file or from the same keys in a dictionary; `overrides` has dotted keys."""
    if isinstance(study, Study):
        if overrides:
            raise InputError("Overrides apply to a study file or dictionary, not a loaded study.")
        return study
    if isinstance(study, Mapping):
        keys, where, folder = dict(study), "The study", Path()
    else:
        keys, where, folder = read_toml(Path(study)), str(study), Path(study).parent
    for dotted, value in (overrides or {}).items():
        _assign(keys, dotted, value)
    if (version := keys.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"{where} has format {version}; this oncofed reads {FORMAT}. Upgrade it.")
    return validate(Study, keys, where, folder)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def validate[M: BaseModel](schema: type[M], keys: Mapping[str, Any], where: str, folder: Path) -> M:
    """Check `keys` against `schema`; paths in it are relative to `folder`."""
    try:
        return schema.model_validate(keys, context={"folder": folder})
    except ValidationError as error:
        problems = "; ".join(_describe(schema, problem) for problem in error.errors())
        raise InputError(f"{where}: {problems}.") from None


def parse_override(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where VALUE is TOML or else bare text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: write KEY=VALUE, such as data.site=hospital.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()


def _assign(keys: dict[str, Any], dotted: str, value: Any) -> None:
    *tables, last = dotted.split(".")
    for table in tables:
        keys[table] = copy(keys.get(table, {}))
        keys = keys[table]
        if not isinstance(keys, dict):
            raise InputError(f"--set {dotted}: `{table}` is a value, not a table.")
    # The two ways of making sites exclude each other, so the one asked for replaces the other.
    for replaced in {
        "site": ["simulate_sites", "cohort", "fixed_cohort"],
        "simulate_sites": ["site"],
    }.get(last, []):
        keys.pop(replaced, None)
    if isinstance(value, str) and not value:
        keys.pop(last, None)
    else:
        keys[last] = value


def _describe(schema: type[BaseModel], problem: Any) -> str:
    place = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(str(problem["loc"][-1]), _keys(schema), n=1)
        remedy = f"did you mean `{close[0]}`?" if close else "remove it"
        return f"unknown key `{place}` ({remedy})"
    if problem["type"] == "missing":
        return f"the key `{place}` is missing"
    message = str(problem["msg"]).removeprefix("Value error, ")
    return f"`{place}`: {message}" if place else message


def _keys(annotation: Any) -> list[str]:
    """Every key at any depth below a schema."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return [*fields, *(key for field in fields.values() for key in _keys(field.annotation))]
    return [key for inner in get_args(annotation) for key in _keys(inner)]
