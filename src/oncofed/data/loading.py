"""A site's matrix and sample sheet, joined."""

import numpy as np
import pandas as pd

from oncofed.data.cohort import Cohort
from oncofed.data.reading import read_matrix
from oncofed.data.tables import read_table
from oncofed.study.schema import Study
from oncofed.study.sources import Source


def load_cohort(source: Source, study: Study) -> Cohort:
    own = (source.patient, source.site, source.split, source.cohort)
    sheet = pd.DataFrame()
    if source.samples is not None:
        sheet = read_table(source.samples, [*study.columns(), *filter(None, own)])
        sheet = sheet.set_index("sample_id" if "sample_id" in sheet else sheet.columns[0])
        sheet = sheet.dropna(subset=[c for c in (study.label, study.time, study.event) if c])
    values, features = np.zeros((len(sheet), 0), np.float32), []
    if source.matrix is not None:
        matrix = read_matrix(source.matrix, samples=list(sheet.index), scale=source.scale)
        if source.samples is None:
            sheet = pd.DataFrame(index=matrix.samples)
        sheet = sheet[sheet.index.isin(matrix.samples)]
        values = matrix.values[pd.Index(matrix.samples).get_indexer(sheet.index)]
        features = matrix.features
    patients = sheet[source.patient] if source.patient else sheet.index
    platforms = sheet.get(source.platform, [source.platform or ""] * len(sheet))
    return Cohort(
        values,
        features,
        sheet.rename_axis("sample_id"),
        np.array(patients, object),
        np.array(platforms, object),
        np.zeros(len(sheet), bool),
    )
