"""Open any supported file or object as a grid."""

import csv
import lzma
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from oncofed import extras
from oncofed.data import limits
from oncofed.data.formats.cells import as_text
from oncofed.data.formats.delimited import BLOCK_BYTES, DelimitedGrid, blocks
from oncofed.data.formats.grid import PREVIEW_ROWS, FrameGrid, Grid, header_row
from oncofed.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, csv.Error, zipfile.BadZipFile)


def name_of(table: Any) -> str:
    """What messages call a table."""
    return str(table) if isinstance(table, str | os.PathLike) else f"The {type(table).__name__}"


@contextmanager
def opened(table: Any, needed: Collection[str] = (), *, sheet: bool = False) -> Iterator[Grid]:
    """`needed` columns locate the header. As a `sheet`, AnnData and GCT give their annotations."""
    where = name_of(table)
    try:
        if isinstance(table, str | os.PathLike):
            yield _open_file(Path(table), needed, sheet)
        elif isinstance(table, pd.DataFrame):
            yield _open_frame(table, where)
        elif hasattr(table, "obs_names"):
            yield _open_anndata(table, where, sheet)
        else:
            raise InputError(f"{where} is not a table. Give a path, a DataFrame or an AnnData.")
    except UnicodeDecodeError:
        raise InputError(
            f"{where} is not UTF-8 text. Save it as 'CSV UTF-8', or as an Excel workbook."
        ) from None
    except (*DAMAGED, pa.ArrowException) as error:
        raise _unreadable(where, error) from None


def has_sheet(table: Any) -> bool:
    """Whether a matrix's format carries its samples' annotations."""
    return hasattr(table, "obs_names") or bool(
        re.search(r"(?i)\.(h5ad|gct|gct\.gz)$", name_of(table))
    )


def _unreadable(where: str, error: Exception) -> InputError:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return InputError(f"{where}: {error.strerror}. Check the path.")
    return InputError(
        f"{where} cannot be read ({error}). Check that it is complete, and of the format that "
        "its name says."
    )


def _open_file(path: Path, needed: Collection[str], sheet: bool) -> Grid:
    where, suffix = str(path), path.suffix.lower()
    limits.check(where, path.stat().st_size, limits.FILE_BYTES, "bytes")
    if suffix in (".parquet", ".pq"):
        from oncofed.data.formats.parquet import ParquetGrid

        return ParquetGrid(path)
    if suffix in WORKBOOKS:
        return _open_workbook(path, needed)
    if suffix == ".rds":
        return _open_rds(path)
    if suffix == ".h5ad":
        return _open_h5ad(path, sheet)
    grid = DelimitedGrid(path, needed)
    return FrameGrid(grid.sheet, where) if sheet and grid.sheet is not None else grid


def _open_frame(frame: pd.DataFrame, where: str) -> FrameGrid:
    """An index that names the rows becomes the first column."""
    index = frame.index.get_level_values(0)
    counted = index.dtype.kind in "iu" and index.name is None
    floats = all(dtype.kind == "f" for dtype in frame.dtypes)
    if (counted and not floats) or index.name in frame.columns:
        return FrameGrid(frame, where)
    frame = frame.copy(deep=False)
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        frame.insert(0, index.name or "", index, allow_duplicates=True)
    grid = FrameGrid(frame, where)
    grid.index = 0
    return grid


def _open_anndata(data: Any, where: str, sheet: bool) -> Grid:
    limits.check_shape(where, *data.shape)
    if sheet:
        obs = data.obs.drop(columns="sample_id", errors="ignore")
        return _open_frame(obs.rename_axis("sample_id"), where)
    if data.X is None:
        raise InputError(f"{where} has no X. Put the measurements there.")
    values = data.X[:]
    values = values.astype(np.float32).toarray() if hasattr(values, "toarray") else values
    frame = pd.DataFrame(values, data.obs_names.rename("sample_id"), data.var_names, copy=False)
    grid = _open_frame(frame, where)
    grid.rows = "samples"
    return grid


def _open_h5ad(path: Path, sheet: bool) -> Grid:
    anndata = extras.require("anndata", "anndata")
    try:
        # It warns of repeated names, which get their own treatment here.
        with warnings.catch_warnings(action="ignore"):
            data = anndata.read_h5ad(path, backed="r")
    except (KeyError, TypeError, ValueError) as error:
        raise _unreadable(str(path), error) from None
    try:
        return _open_anndata(data, str(path), sheet)
    finally:
        data.file.close()


def _open_rds(path: Path) -> Grid:
    rdata = extras.require("rdata", "r")
    content = b"".join(blocks(path, 0, BLOCK_BYTES, limits.WHOLE_FILE_BYTES))
    try:
        # It warns of every R class that it does not know, such as a tibble's.
        with warnings.catch_warnings(action="ignore"):
            value = rdata.conversion.convert(rdata.parser.parse_data(content, extension=".rds"))
    except (ValueError, NotImplementedError, AssertionError, IndexError) as error:
        raise _unreadable(str(path), error) from None
    if hasattr(value, "to_pandas") and len(value.coords) == 2:
        value = value.to_pandas().rename_axis(index=None, columns=None)
    if not isinstance(value, pd.DataFrame):
        raise InputError(
            f"{path} holds neither a data frame nor a matrix with row and column names. "
            "Save one with saveRDS, such as assay(x) of a SummarizedExperiment."
        )
    return _open_frame(value, str(path))


def _open_workbook(path: Path, needed: Collection[str]) -> Grid:
    """The first worksheet with the needed columns; without any, the first that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook

    _check_workbook(path)
    grids, has_merged_cells = [], path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(path) as book:
            for title in book.sheet_names:
                where = f"{path}, worksheet '{title}'" if len(book.sheet_names) > 1 else str(path)
                worksheet = book.get_sheet_by_name(title, load_merged_cells=has_merged_cells)
                rows = worksheet.to_python(skip_empty_area=False)
                # A cell merged downwards holds for every row that it covers.
                for (top, left), (bottom, _) in worksheet.merged_cell_ranges or ():
                    for row in rows[top + 1 : bottom + 1]:
                        row[left : left + 1] = rows[top][left : left + 1]
                if len(rows) < 2:
                    continue
                grids.append(grid := _open_worksheet(rows, needed, where))
                if len(grid.names) > 1 and all(grid.find(name) is not None for name in needed):
                    return grid
    except CalamineError as error:
        raise _unreadable(str(path), error) from None
    if not grids:
        raise InputError(f"{path} is empty.")
    return grids[0]


def _open_worksheet(rows: list[list[Any]], needed: Collection[str], where: str) -> Grid:
    head = [[as_text(cell) for cell in row] for row in rows[:PREVIEW_ROWS]]
    header = header_row(head, needed, where)
    frame = pd.DataFrame(rows[header + 1 :], columns=head[header], dtype=object)
    grid = FrameGrid(frame.mask(frame == "").infer_objects(), where)
    grid.first_row = header + 2
    return grid


def _check_workbook(path: Path) -> None:
    """The library holds every cell up to the farthest one, filled or not."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        expanded = sum(part.file_size for part in archive.infolist())
        limits.check_expansion(str(path), path.stat().st_size, expanded, limits.WHOLE_FILE_BYTES)
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                letters = enumerate(reversed(corner[1]))
                columns = sum((letter - ord("@")) * 26**place for place, letter in letters)
                limits.check(str(path), columns * int(corner[2]), limits.TEXT_CELLS, "cells")
