"""Tables as people save them: sample sheets, drug responses, mapping tables."""

import difflib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from oncofed.data import limits
from oncofed.data.formats.cells import to_numbers
from oncofed.data.formats.opening import name_of, opened
from oncofed.data.names import column_key, label_key
from oncofed.errors import InputError

__all__ = ["find_column", "name_of", "numbers", "read_table"]


def read_table(table: Any, needed: Collection[str] = ()) -> pd.DataFrame:
    """Stripped text, NA where empty, indexed by each row's number in the file.

    `needed` columns match whatever their case and spacing, and come back under that spelling.
    """
    with opened(table, needed, sheet=True) as grid:
        columns = sorted(range(len(grid.names)), key=lambda column: column != grid.index)
        text = grid.read(columns, [], limits.TEXT_CELLS // max(10, len(columns))).text
    names = [grid.names[column] for column in columns]
    filled = np.zeros(len(text[0]) if text else 0, bool)
    repeats_header = ~filled
    kept = {}
    for position, (name, cells) in enumerate(zip(names, text, strict=True)):
        present = np.asarray(cells != "")
        if name or present.any():
            filled |= present
            repeats_header &= cells == name
            kept[position] = pd.array(cells.categories, "string")[cells.codes]
            kept[position][~present] = pd.NA
    rows = pd.RangeIndex(grid.first_row, grid.first_row + len(filled), name="row")
    frame = pd.DataFrame(kept, rows)[filled & ~repeats_header]
    frame.columns = _named([names[position] for position in kept], needed, grid.where)
    for name in needed:
        # The caller may want one column under two spellings.
        if name not in frame:
            frame[name] = frame[find_column(list(frame.columns), name)]
    if grid.decimal:
        frame.attrs["decimal"] = grid.decimal
    return frame


def find_column(names: Sequence[str], wanted: str) -> str | None:
    """The closest spelling of `wanted` among `names`."""
    for key in (str, label_key, column_key):
        if found := [name for name in names if key(name) == key(wanted)]:
            return found[0]
    return None


def _named(names: list[str], needed: Collection[str], where: str) -> list[str]:
    spelling: dict[str, str] = {}
    for wanted in needed:
        if (found := find_column(names, wanted)) is None:
            close = difflib.get_close_matches(wanted, names, n=1)
            shown = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
            remedy = f"Did you mean '{close[0]}'?" if close else f"Its columns are: {shown}."
            raise InputError(f"{where} has no column '{wanted}'. {remedy}")
        if names.count(found) > 1:
            raise InputError(f"{where} has two columns named '{found}'. Rename or remove one.")
        spelling.setdefault(found, wanted)
    seen: set[str] = set()
    unique = []
    for position, name in enumerate(names, 1):
        unique.append(f"{name} (column {position})" if name in seen else spelling.get(name, name))
        seen.add(name)
    return unique


def numbers(column: pd.Series, where: str) -> NDArray[np.float64]:
    """A column of `read_table` as numbers, with NaN for those that are missing or infinite."""

    def place(position: int) -> str:
        label = column.index[position]
        row = f"row '{label}'" if isinstance(label, str) else f"row {label}"
        return f"{where}: {row}, column '{column.name}'"

    cells = pa.array(column.astype("string").to_numpy(object, na_value=""), pa.string())
    values = to_numbers(cells, place, column.attrs.get("decimal"))
    values[np.isinf(values)] = np.nan
    return values
