"""Any supported layout in, a tidy matrix out."""

from pathlib import Path
from typing import Any

import pandas as pd

from oncofed.data.reading import read_matrix
from oncofed.data.writing import check_format, write_table
from oncofed.files import Place, refuse_existing
from oncofed.study.loading import validate
from oncofed.study.sources import MatrixFile


def convert(
    table: Any, out: Place | None = None, *, overwrite: bool = False, **options: Any
) -> pd.DataFrame:
    """Samples x features, with `sample_id` first, from a path, DataFrame or AnnData.

    `options` are a study's keys for reading: `scale`, `mapping`, `rows`, `level`, `proteotypic`.
    The result's `attrs` hold the `layout`, the `scale` and `notes` on what was dropped or merged.
    """
    file = validate(MatrixFile, {"matrix": table, **options}, "convert", Path())
    if out is not None:
        check_format(Path(out))
        refuse_existing(Path(out), overwrite)
    matrix = read_matrix(file.matrix, **file.options())
    frame = pd.DataFrame(matrix.values, columns=matrix.features, copy=False)
    frame.insert(0, "sample_id", matrix.samples)
    if out is not None:
        write_table(frame, Path(out))
    frame.attrs = {"layout": matrix.layout, "scale": matrix.scale, "notes": matrix.notes}
    return frame
