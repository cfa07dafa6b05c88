"""A sample sheet: which column names the samples, and which rows the study wants."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.formats.cells import EMPTY, NO_NUMBER, is_number
from oncofed.data.identifiers import run_name
from oncofed.data.names import column_key, label_key
from oncofed.data.tables import find_column, numbers
from oncofed.errors import InputError
from oncofed.study.sources import Range

NAMES_SAMPLES = re.compile(r"(sample|run|file|rawfile|experiment|specimen|)(id|name|identifier)?")


def identifier_columns(sheet: pd.DataFrame) -> list[str]:
    """The columns that may name the samples, the likeliest first."""
    names = list(sheet.columns)
    usual = find_column(names, "sample_id")
    counts_rows = [str(number) for number in range(len(sheet) + 1)]

    def could(name: str) -> bool:
        cells = sheet[name].dropna()
        if len(cells) and not name and cells.tolist() in (counts_rows[1:], counts_rows[:-1]):
            return False
        if NAMES_SAMPLES.fullmatch(column_key(name)):
            return True
        words = bool(len(cells) and cells.is_unique and not is_number(cells.iloc[0]))
        return usual is None and (words or name == names[0])

    found = sorted(
        filter(could, names),
        key=lambda name: (name != usual, not NAMES_SAMPLES.fullmatch(column_key(name))),
    )
    return found or names[:1]


def identifiers_in(sheet: pd.DataFrame, column: str) -> list[str]:
    return [run_name(name) for name in sheet[column].fillna("").tolist()]


def by_sample(sheet: pd.DataFrame, column: str, where: str) -> pd.DataFrame:
    """The rows that name a sample, indexed by it."""
    names = pd.Index(identifiers_in(sheet, column), dtype=object, name="sample_id")
    repeated = names.duplicated() & (names != "")
    if repeated.any():
        name = names[repeated][0]
        first, second = sheet.index[names == name][:2]
        raise InputError(
            f"{where}: sample '{name}' appears twice in column '{column}', in rows {first} and "
            f"{second}. Keep one row for each sample."
        )
    return sheet.set_axis(names)[names != ""]


def without_spelled_gaps(sheet: pd.DataFrame, columns: Collection[str]) -> pd.DataFrame:
    """NA is a missing label or age, though it may be a sample's, patient's or site's name."""
    sheet = sheet.copy()
    for column in columns:
        cells = sheet[column].str.lower()
        words = set(cells.dropna().unique()) - NO_NUMBER
        # Among numbers, "unknown" is a gap too. Among words, "none" or "-" can be a class.
        measured = len(words) > 1 and all(map(is_number, words))
        gaps = NO_NUMBER if measured else EMPTY - {"-"} if "+" in words else EMPTY
        sheet[column] = sheet[column].mask(cells.isin(gaps))
    return sheet


def wanted_by(cells: pd.Series, rule: Range | Collection[str], where: str) -> NDArray[np.bool_]:
    """Which samples pass one entry of `keep`. An empty cell does not."""
    if isinstance(rule, Range):
        values = numbers(cells.str.removesuffix("%"), where)
        low = -np.inf if rule.min is None else rule.min
        high = np.inf if rule.max is None else rule.max
        passing = (values >= low) & (values <= high)
    else:
        passing = np.isin([label_key(cell) for cell in cells.fillna("")], [*map(label_key, rule)])
    if len(cells) and not passing.any():
        held = ", ".join(cells.dropna().unique()[:8])
        raise InputError(
            f"{where}: no sample passes `keep.{cells.name}`; the column holds {held or 'nothing'}. "
            "Change the filter."
        )
    return passing
