"""Any supported file in, a matrix out."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oncofed.data.matrix import Matrix


def read_matrix(
    table: Any, *, samples: Collection[str] = (), features: Collection[str] = (), **options: Any
) -> Matrix:
    frame = table
    if isinstance(table, Path):
        frame = pd.read_parquet(table) if table.suffix == ".parquet" else pd.read_csv(table)
    if frame.dtypes.iloc[0].kind == "O":
        frame = frame.set_index(frame.columns[0])
    if frame.columns.isin(samples).any() or frame.index.isin(features).any():
        frame = frame.T
    values = np.array(frame.to_numpy(np.float32), order="C")
    if options.get("scale") == "linear":
        values = np.log2(np.where(values > 0, values, np.nan))
    scale = "log2" if options.get("scale") else None
    return Matrix(values, list(map(str, frame.index)), list(map(str, frame.columns)), scale)
