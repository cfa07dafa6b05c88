"""A table whose header is known and whose cells are read on request."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from oncofed.data import limits
from oncofed.data.formats.cells import as_text, is_number, is_word, to_numbers
from oncofed.data.names import column_key
from oncofed.errors import InputError

PREVIEW_ROWS = 200
COLUMNS_AT_ONCE = 256


class Cells(NamedTuple):
    text: list[pd.Categorical]
    """Stripped; the empty text where there is none."""
    numbers: NDArray[np.float32]
    """Rows x columns, a new array."""


class Grid(ABC):
    where: str
    """What messages call it."""
    names: list[str]
    first_row: int = 1
    """The number that a person would give the first row below the header."""
    index: int | None = None
    """The column that names the rows, where the format says."""
    rows: Literal["samples", "features"] | None = None
    """What the rows are, where the format says."""
    leading: int = 0
    """How many columns on the left are annotations, where the format says."""
    decimal: str | None = None

    @abstractmethod
    def holds_words(self, column: int) -> bool:
        """Whether a column starts with words and no numbers."""

    @abstractmethod
    def read(self, text: Sequence[int], numeric: Sequence[int], max_rows: int) -> Cells:
        """The columns at these positions. The first text column names rows in messages."""

    def find(self, *names: str) -> int | None:
        """The position of the first of these columns that is there, however it is spelled."""
        found = (self._positions.get(column_key(name)) for name in names)
        return next((position for position in found if position is not None), None)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column_key(name): at for at, name in reversed(list(enumerate(self.names)))}


class FrameGrid(Grid):
    def __init__(self, frame: pd.DataFrame, where: str) -> None:
        self.frame, self.where = frame, where
        self.names = [as_text(name) for name in frame.columns]
        self._numeric = np.array([dtype.kind in "fiub" for dtype in frame.dtypes], bool)

    def holds_words(self, column: int) -> bool:
        if self._numeric[column]:
            return False
        return only_words([as_text(cell) for cell in self.frame.iloc[:PREVIEW_ROWS, column]])

    def read(self, text: Sequence[int], numeric: Sequence[int], max_rows: int) -> Cells:
        limits.check_shape(self.where, len(self.frame), len(numeric), max_rows)
        words = [categorical(*pd.factorize(self.frame.iloc[:, column])) for column in text]
        numbers = np.empty((len(self.frame), len(numeric)), np.float32)
        positions = np.array(numeric, int)
        typed = np.flatnonzero(self._numeric[positions])
        for start in range(0, len(typed), COLUMNS_AT_ONCE):
            some = typed[start : start + COLUMNS_AT_ONCE]
            # R's NA is a signalling NaN.
            with np.errstate(invalid="ignore", over="ignore"):
                block = self.frame.iloc[:, positions[some]].to_numpy(np.float32, na_value=np.nan)
            numbers[:, _as_slice(some)] = block
        if (spelled := np.flatnonzero(~self._numeric[positions])).size:
            numbers[:, spelled] = self._parse(positions[spelled], words[0] if words else None)
        return Cells(words, numbers)

    def _parse(self, columns: NDArray[Any], row_names: pd.Categorical | None) -> NDArray[Any]:
        def place(position: int) -> str:
            row, column = divmod(position, len(columns))
            named = f" ('{row_names[row]}')" if row_names is not None else ""
            name = self.names[columns[column]]
            return f"{self.where}: row {row + self.first_row}{named}, column '{name}'"

        block = self.frame.iloc[:, columns].to_numpy(object)
        cells = pa.array([as_text(cell) for cell in block.ravel()], pa.string())
        return to_numbers(cells, place, self.decimal).reshape(block.shape)


def _as_slice(positions: NDArray[Any]) -> slice | NDArray[Any]:
    """NumPy fills a slice several times faster than a list of the same positions."""
    unbroken = positions[-1] - positions[0] == len(positions) - 1
    return slice(positions[0], positions[-1] + 1) if unbroken else positions


def only_words(cells: Sequence[str]) -> bool:
    """Words, among which a few may look like numbers; one stray word among numbers is not."""
    numbers = 0
    for cell in filter(None, cells):
        numbers += is_number(cell)
        if numbers * 10 > len(cells):
            return False
    return sum(map(is_word, cells)) > 9 * numbers


def categorical(codes: NDArray[Any], values: Collection[Any]) -> pd.Categorical:
    """Text from codes into `values`, where -1 stands for nothing."""
    cleaned, distinct = pd.factorize(np.array([*map(as_text, values), ""], object))
    return pd.Categorical.from_codes(
        cleaned.astype(np.int32)[codes], pd.Index(distinct, dtype=object), validate=False
    )


def from_arrow(column: pa.ChunkedArray) -> pd.Categorical:
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    whole = column.combine_chunks()
    codes = whole.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return categorical(codes, whole.dictionary.to_numpy(zero_copy_only=False))


def header_row(rows: Sequence[Sequence[str]], needed: Collection[str], where: str) -> int:
    """Which of a table's first rows is its header, below any title or comments."""
    extents = [extent(row) for row in rows]
    widest = max(extents, default=0)
    if not widest:
        raise InputError(f"{where} is empty.")
    keys = {column_key(name) for name in needed}
    if keys:
        found = [
            len(keys.intersection(map(column_key, row[:PREVIEW_ROWS]))) * (reach > widest / 2)
            for row, reach in zip(rows, extents, strict=True)
        ]
        if max(found):
            return found.index(max(found))
    for number, (row, reach) in enumerate(zip(rows, extents, strict=True)):
        below = extents[number + 1] if number + 1 < len(rows) else 0
        if reach == widest:
            return number
        # R leaves the first column unnamed, and people leave remarks to the right of a table.
        nearly = reach >= max(2, min(widest - 1, 0.6 * widest))
        if nearly and 0 < below <= len(row) + 1 and not row[0].startswith("#"):
            return number
    raise AssertionError("the widest row was not reached")


def extent(row: Sequence[str]) -> int:
    """How far a row reaches, without the empty cells at its end."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)
