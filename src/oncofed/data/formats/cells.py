"""What one cell holds: text, a number however it is spelled, or nothing."""

import re
from collections.abc import Callable
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oncofed.errors import InputError

EMPTY = frozenset({"", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "-", "--", ".", "?"})
"""How people and programs write that there is no value, in lower case."""
NO_NUMBER = EMPTY | {"none", "filtered", "nd", "n.d.", "missing", "unknown", "[not available]"}
NO_NUMBER |= {"#num!", "#div/0!", "#value!", "\N{EN DASH}", "\N{EM DASH}"}
"""These could name a class, but among numbers they too mean that there is none."""

NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
COMMA_NUMBER = r"(?i)^[+-]?(\d[\d.]*)?,\d+(e[+-]?\d+)?$"
GROUPED = {mark: rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^\d{mark}]\d+)?$" for mark in ",."}
EITHER_WAY = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_NUMBER_LIKE = re.compile(r"(?i)[+\N{MINUS SIGN}-]?([.,]?\d[\d.,'\s]*(e[+-]?\d+)?|inf|infinity)")


def as_text(cell: Any) -> str:
    """A cell as a person would see it: 7 rather than 7.0, and nothing for a missing value."""
    if isinstance(cell, str):
        return " ".join(cell.split())
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float | np.floating):
        return str(cell).removesuffix(".0")
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return str(cell)


def is_number(text: str) -> bool:
    return _NUMBER_LIKE.fullmatch(text) is not None


def is_word(text: str) -> bool:
    return not is_number(text) and text.lower() not in NO_NUMBER


def to_numbers(
    cells: pa.Array, place: Callable[[int], str], decimal: str | None = None
) -> NDArray[np.float64]:
    """Numbers from text. `place` describes a position; `decimal` is the file's mark, if known."""
    text = pc.utf8_trim_whitespace(cells)
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(NO_NUMBER)), None, text)
    if decimal != ",":
        try:
            return np.array(text.cast(pa.float64()), np.float64)
        except pa.ArrowInvalid:
            pass

    def refuse(wrong: pa.Array, remedy: str) -> None:
        if (position := pc.index(wrong, True).as_py()) >= 0:
            raise InputError(f"{place(position)} holds {cells[position].as_py()[:60]!r}, {remedy}")

    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"(\d)['\x{2019} \x{a0}\x{202f}](\d{3})", r"\1\2")
    text = pc.replace_substring_regex(text, r"(\d{4})['\x{2019} \x{a0}\x{202f}](\d{3})", r"\1\2")
    either, comma = _matches(text, EITHER_WAY), _matches(text, COMMA_NUMBER)
    if decimal == "," or pc.any(pc.and_not(comma, either)).as_py():
        thousands = "."
    else:
        thousands = ","
        if not pc.any(_matches(text, r"\.|,.*,")).as_py():
            refuse(either, "where the comma may be a decimal or a thousands mark. Write 1234.5.")
    grouped = _matches(text, GROUPED[thousands])
    if pc.any(pc.and_not(_matches(text, r"\."), grouped)).as_py() and thousands == ".":
        # Some points are plainly decimal ones, so 1.234 is no thousand.
        grouped = pc.and_(grouped, comma)
    text = pc.if_else(grouped, pc.replace_substring(text, thousands, ""), text)
    text = pc.replace_substring(text, ",", ".")
    refuse(
        pc.invert(_matches(text, NUMBER)),
        "which is not a number. Correct it, or leave the cell empty.",
    )
    return np.array(text.cast(pa.float64()), np.float64)


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, pattern)
