"""Clinical covariates from the sample sheet, as further inputs."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.names import label_key
from oncofed.data.tables import numbers
from oncofed.records import Record


class Covariate(Record):
    """A numeric column or, with `level`, one category of a column."""

    column: str
    level: str | None = None
    centre: float = 0
    scale: float = 1

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"

    def standardised(self, sheet: pd.DataFrame) -> NDArray[np.float64]:
        """NaN where the sheet is empty."""
        cells = sheet[self.column]
        if self.level is None:
            values = np.asarray(numbers(cells, "The sample sheet"), float)
        else:
            matches = cells.fillna("").map(label_key) == label_key(self.level)
            values = np.where(cells.isna(), np.nan, matches)
        return np.asarray((values - self.centre) / self.scale)
