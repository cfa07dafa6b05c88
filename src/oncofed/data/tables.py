"""Tables as people save them."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.names import label_key
from oncofed.errors import InputError


def name_of(table: Any) -> str:
    """What messages call a table."""
    return str(table) if isinstance(table, Path) else f"The {type(table).__name__}"


def read_table(table: Any, needed: Collection[str] = ()) -> pd.DataFrame:
    frame = table
    if isinstance(table, Path):
        if table.suffix == ".parquet":
            frame = pd.read_parquet(table)
        else:
            frame = pd.read_csv(table, dtype=str, keep_default_na=False)
    frame = frame.astype("string").apply(lambda column: column.str.strip()).replace("", pd.NA)
    wanted = {label_key(name): name for name in needed}
    frame = frame.rename(columns=lambda name: wanted.get(label_key(name), name))
    for name in needed:
        if name not in frame:
            raise InputError(f"{name_of(table)} has no column '{name}'.")
    return frame


def numbers(column: pd.Series, where: str) -> NDArray[np.float64]:
    return np.asarray(pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan))
