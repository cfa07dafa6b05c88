"""Parquet, read a few columns at a time so that the whole table is never held twice."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oncofed.data import limits
from oncofed.data.formats.cells import as_text
from oncofed.data.formats.grid import COLUMNS_AT_ONCE, Cells, FrameGrid, Grid, from_arrow
from oncofed.data.parallel import in_order
from oncofed.errors import InputError

VALUES_AT_ONCE = 2**21


class ParquetGrid(Grid):
    def __init__(self, path: Path) -> None:
        self.path, self.where = path, str(path)
        self._file = pq.ParquetFile(path, pre_buffer=False)
        self._length = self._file.metadata.num_rows
        schema = self._file.schema_arrow
        limits.check(self.where, len(schema), limits.SIDE, "columns")
        self._stored, types = schema.names, schema.types
        if len(schema) != self._file.metadata.num_columns or len(set(self._stored)) < len(schema):
            raise InputError(f"{path} has nested or repeated columns. Save it as a plain table.")
        self.names = [as_text(name) for name in self._stored]
        numeric = {kind for kind in set(types) if _is_numeric(kind)}
        self._numeric = [kind in numeric for kind in types]
        # pandas stores its index after the columns.
        if not self._numeric[-1] or self._numeric[0]:
            index = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns")
            if index and index[0] in self._stored:
                self.index = self._stored.index(index[0])
                self.names[self.index] = "" if index[0].startswith("__index") else index[0]
        elif self.names[-1] == "__index_level_0__":
            self.names[-1] = ""

    def holds_words(self, column: int) -> bool:
        if self._numeric[column]:
            return False
        batch = next(self._file.iter_batches(1000, columns=[self._stored[column]]), None)
        if batch is None:
            return True
        return FrameGrid(batch.to_pandas(ignore_metadata=True), self.where).holds_words(0)

    def read(self, text: Sequence[int], numeric: Sequence[int], max_rows: int) -> Cells:
        limits.check_shape(self.where, self._length, len(numeric), max_rows)
        names = [self._stored[column] for column in text]
        file = self._file
        if self._length > limits.SIDE:
            # A long report repeats its names, and spelled out they would fill the memory.
            file = pq.ParquetFile(self.path, read_dictionary=names)
        words = [from_arrow(file.read([name]).column(0)) for name in names]
        numbers = np.empty((self._length, len(numeric)), np.float32)
        step = int(np.clip(VALUES_AT_ONCE // max(1, self._length), 1, COLUMNS_AT_ONCE))

        def fetch(start: int) -> tuple[int, pa.Table]:
            some = [self._stored[column] for column in numeric[start : start + step]]
            return start, self._file.read(
                some, use_threads=self._length > 1000
            ).replace_schema_metadata()

        def store(fetched: tuple[int, pa.Table]) -> None:
            start, table = fetched
            if all(self._numeric[column] for column in numeric[start : start + step]):
                row = 0
                for batch in table.to_batches():
                    block = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
                    numbers[row : row + len(batch), start : start + step] = block
                    row += len(batch)
            else:
                frame = table.to_pandas()
                frame.insert(len(frame.columns), None, words[0])
                grid = FrameGrid(frame, self.where)
                columns = range(table.num_columns)
                block = grid.read([table.num_columns], columns, max_rows).numbers
                numbers[:, start : start + step] = block

        # One reader serves one thread, so only the copying is spread.
        list(in_order(store, map(fetch, range(0, len(numeric), step))))
        return Cells(words, numbers)


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()))
