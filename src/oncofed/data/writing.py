"""Tables out: whole or absent, and safe to open in a spreadsheet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from oncofed.data.formats.grid import COLUMNS_AT_ONCE
from oncofed.errors import InputError
from oncofed.files import whole_file

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
# What a spreadsheet would run. A signed number is only a number.
FORMULA = r"\s*[=@]|[\t\r]|\s*[+-](?!(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$)"


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns, not the index, as CSV, TSV (either may end in .gz) or Parquet."""
    suffix = check_format(path)
    with whole_file(path) as draft:
        if suffix == ".parquet":
            _write_parquet(frame, draft)
        else:
            # With this line ending, a lone carriage return in a cell is quoted too.
            _defused(frame).to_csv(
                draft, sep=SEPARATORS[suffix], index=False, lineterminator="\r\n"
            )


def check_format(path: Path) -> str:
    """The suffix that picks the format. Call it before long work to refuse early."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in SEPARATORS and path.suffix.lower() != ".parquet":
        raise InputError(f"{path}: end the name in .csv, .tsv or .parquet.")
    return suffix


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """`to_parquet` takes several times as long over thousands of columns of measurements."""
    import pyarrow.parquet as pq

    columns: dict[int, pa.Array] = {}
    floats = np.flatnonzero(frame.dtypes == np.float32)
    for start in range(0, len(floats), COLUMNS_AT_ONCE):
        some = floats[start : start + COLUMNS_AT_ONCE]
        block = np.ascontiguousarray(frame.iloc[:, some].to_numpy().T)
        columns |= zip(some.tolist(), map(pa.array, block), strict=True)
    arrays = [
        columns[at] if at in columns else pa.array(frame.iloc[:, at])
        for at in range(frame.shape[1])
    ]
    table = pa.Table.from_arrays(arrays, list(map(str, frame.columns)))
    pq.write_table(table, path, use_dictionary=False, write_statistics=False, store_schema=False)


def _defused(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, _as_text(frame.iloc[:, position]))
    safe.columns = _as_text(pd.Series(frame.columns))
    return safe


def _as_text(cells: pd.Series) -> pd.Series:
    """A leading apostrophe tells a spreadsheet that the rest is text."""
    text = cells.astype("string[python]")
    return text.mask(text.str.match(FORMULA, na=False), "'" + text)
