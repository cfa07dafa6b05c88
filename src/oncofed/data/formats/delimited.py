"""CSV, TSV and GCT, plain or compressed, read in blocks."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from oncofed.data import limits
from oncofed.data.formats import cells
from oncofed.data.formats.grid import (
    PREVIEW_ROWS,
    Cells,
    FrameGrid,
    Grid,
    extent,
    from_arrow,
    header_row,
    only_words,
)
from oncofed.data.parallel import WORKERS, in_order
from oncofed.errors import InputError
from oncofed.progress import track

BLOCK_BYTES = 16 * 2**20
PREVIEW_BYTES = 2**19
# By content, since R's files are compressed under any name.
OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
TEXT = pa.dictionary(pa.int32(), pa.string())
MISSING = {case(word) for word in cells.NO_NUMBER for case in (str.lower, str.upper, str.title)}
type Block = tuple[list[pa.Array], NDArray[np.float32]]


@contextmanager
def decompressed(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file's content, and the file itself, whose position tells how much has been used."""
    with path.open("rb") as packed:
        start = packed.peek(8)
        opener = next((one for magic, one in OPENERS.items() if start.startswith(magic)), None)
        yield opener(packed) if opener else packed, packed


def blocks(path: Path, start: int, size: int, limit: int) -> Iterator[bytes]:
    """The content from `start`, in whole lines."""
    with decompressed(path) as (content, packed):
        content.seek(start)
        while block := content.read(size):
            rest = content.readline(limits.LINE_BYTES + 1)
            limits.check(str(path), len(rest), limits.LINE_BYTES, "bytes in one line")
            limits.check_expansion(str(path), packed.tell(), content.tell(), limit)
            yield block + rest


class DelimitedGrid(Grid):
    sheet: pd.DataFrame | None = None
    """A GCT file's column annotations."""

    def __init__(self, path: Path, needed: Collection[str]) -> None:
        self.path, self.where = path, str(path)
        with decompressed(path) as (content, _):
            lines = self._lines(content)
            head = _preview(lines)
            if head and re.match(r"\ufeff?#1\.[23]\b", head[0]):
                body = self._open_gct(head, lines)
            else:
                self.separator = _separator(head)
                body = self._open_plain(head, needed)
        limits.check(self.where, len(self.names), limits.SIDE, "columns")
        self._start = sum(len(line.encode()) for line in head[:body])
        self.first_row = body + 1
        self._preview = [row for row in self._split(head[body:]) if any(row)]
        self._line_bytes = max(map(len, head))
        self._width = max(len(self.names), _usual([len(row) for row in self._preview]))
        self.decimal = self._decimal_mark()

    def _lines(self, content: IO[bytes]) -> Iterator[str]:
        text = io.TextIOWrapper(content, encoding="utf-8", newline="")
        while line := text.readline(limits.LINE_BYTES + 1):
            limits.check(self.where, len(line), limits.LINE_BYTES, "bytes in one line")
            yield line

    def _split(self, lines: Sequence[str]) -> list[list[str]]:
        return list(_reader(lines, self.separator))

    def _open_plain(self, head: list[str], needed: Collection[str]) -> int:
        """Name the columns, and return how many lines come before the first row."""
        reader = _reader(head, self.separator)
        numbered = [(row, reader.line_num) for row in reader]
        rows = [row for row, _ in numbered]
        header = header_row(rows, needed, self.where)
        self.names = [cells.as_text(name) for name in rows[header]]
        below = [row for row in rows[header + 1 :] if any(row)]
        one_longer = [len(row) == len(self.names) + 1 for row in below]
        # R writes no name above the row names.
        if below and all(one_longer) and any(row[-1].strip() for row in below):
            self.names.insert(0, "")
        return int(numbered[header][1])

    def _open_gct(self, head: list[str], lines: Iterator[str]) -> int:
        self.separator, self.rows, self.index = "\t", "features", 0
        sizes = [int(size) for size in re.findall(r"\d+", "".join(head[1:2]))]
        if len(sizes) not in (2, 4) or len(head) < 3:
            raise InputError(f"{self.where}: line 2 must give the GCT table's sizes.")
        row_annotations, column_annotations = sizes[2:] or (1, 0)
        limits.check_shape(self.where, sizes[0] + column_annotations, sizes[1])
        self.leading, body = 1 + row_annotations, 3 + column_annotations
        head.extend(islice(lines, max(0, body + 5 - len(head))))
        header, *annotations = self._split(head[2:body])
        self.names = [cells.as_text(name) for name in header]
        columns = [row[:1] + row[self.leading :] for row in (header, *annotations) if row]
        sheet = pd.DataFrame(columns).T
        self.sheet = sheet.iloc[1:].set_axis(["sample_id", *sheet.iloc[0, 1:]], axis=1)
        return body

    def _decimal_mark(self) -> str | None:
        commas = [
            cell
            for row in self._preview
            for cell in row[:PREVIEW_ROWS]
            if "," in cell and re.match(cells.COMMA_NUMBER, cell.strip())
        ]
        plain = any(not re.match(cells.EITHER_WAY, cell.strip()) for cell in commas)
        return "," if plain or (commas and self.separator == ";") else None

    def holds_words(self, column: int) -> bool:
        return only_words([row[column].strip() for row in self._preview if column < len(row)])

    def read(self, text: Sequence[int], numeric: Sequence[int], max_rows: int) -> Cells:
        # Arrow pays for every column of every block, so a wide table gets larger blocks,
        # as long as each worker still gets one.
        file_bytes = self.path.stat().st_size
        size = min(250 * self._line_bytes, file_bytes // WORKERS)
        size = int(np.clip(size, BLOCK_BYTES, 4 * BLOCK_BYTES))

        # It also builds a table of the spellings of nothing for each column, so try few first.
        usual = MISSING.intersection(chain(["", "NA"], *self._preview))

        def numbered() -> Iterator[tuple[bytes, int]]:
            lines = 0
            for block in blocks(self.path, self._start, size, limits.FILE_BYTES):
                first = self.first_row + lines
                lines += block.count(b"\n")
                limits.check_shape(self.where, lines, len(numeric), max_rows)
                yield block, first

        def parse(item: tuple[bytes, int]) -> Block:
            for missing in (usual, MISSING):
                with suppress(pa.ArrowInvalid):
                    return self._parse_regular(item[0], missing, text, numeric)
            return self._parse_irregular(*item, text, numeric)

        expected = file_bytes // size + 1
        parts = list(track(in_order(parse, numbered()), f"Reading {self.path.name}", expected))
        words = [
            from_arrow(pa.chunked_array([part[0][column] for part in parts], TEXT))
            for column in range(len(text))
        ]
        none = np.empty((0, len(numeric)), np.float32)
        return Cells(words, np.concatenate([none, *(part[1] for part in parts)]))

    def _parse_regular(
        self, block: bytes, missing: set[str], text: Sequence[int], numeric: Sequence[int]
    ) -> Block:
        types = {str(column): TEXT for column in text}
        types |= dict.fromkeys(map(str, numeric), pa.float32())
        # A filled cell beyond the header is a sign of a shifted row.
        types |= dict.fromkeys(map(str, range(len(self.names), self._width)), pa.null())
        table = arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(
                column_names=list(map(str, range(self._width))),
                block_size=len(block) + 1,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=list(missing),
                decimal_point=self.decimal or ".",
            ),
        )
        (batch,) = table.combine_chunks().to_batches()
        numbers = np.empty((len(batch), 0), np.float32)
        if numeric:
            chosen = batch.select(range(len(text), len(text) + len(numeric)))
            numbers = chosen.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        return [batch.column(column) for column in range(len(text))], numbers

    def _parse_irregular(
        self, block: bytes, first_row: int, text: Sequence[int], numeric: Sequence[int]
    ) -> Block:
        """Rows of unequal length and unusual numbers; this also finds the place of a fault."""
        rows = self._split(io.StringIO(block.decode(), newline="").readlines())
        width = len(self.names)
        for number, row in enumerate(rows, first_row):
            reach = extent(row)
            # A sheet's rows may stop early. Among measurements that means a cut-off file.
            if reach > width or (numeric and reach > 1 and len(row) <= max(numeric)):
                raise InputError(
                    f"{self.where}: row {number} has {len(row)} cells, but the header has {width}. "
                    "Check that the file is complete, and that text holding a separator is quoted."
                )
            remark = numeric and len(row) == 1
            row[:] = [""] * width if remark else (row + [""] * width)[:width]
        grid = FrameGrid(pd.DataFrame(rows, columns=self.names, dtype=object), self.where)
        grid.first_row, grid.decimal = first_row, self.decimal
        words, numbers = grid.read(text, numeric, len(rows))
        return [pa.array(np.asarray(one), pa.string()).cast(TEXT) for one in words], numbers


def _reader(lines: Sequence[str], separator: str) -> Any:
    # MaxQuant lists every spectrum of a protein in one cell.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    lines = [line.removeprefix("\ufeff") for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _preview(lines: Iterator[str]) -> list[str]:
    head: list[str] = []
    size = 0
    for line in islice(lines, PREVIEW_ROWS):
        head.append(line)
        size += len(line)
        if size > PREVIEW_BYTES and len(head) >= 12:
            break
    return head


def _separator(head: Sequence[str]) -> str:
    """The one that cuts the most lines into the same number of cells."""
    bare = [re.sub(r'"[^"]*"', "", line) for line in head]

    def lines_cut(separator: str) -> int:
        counts = [count for line in bare if (count := line.count(separator))]
        usual = _usual(counts)
        return sum(usual / 2 <= count <= usual * 2 for count in counts)

    best = max("\t;,|", key=lines_cut)
    # R's default. Without its quotes, this is a single column of names with spaces in them.
    spaced = not lines_cut(best) and any('" "' in line for line in head)
    return " " if spaced else best


def _usual(counts: Sequence[int]) -> int:
    return Counter(counts).most_common(1)[0][0] if counts else 0
