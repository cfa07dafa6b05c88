"""A site's matrix and sample sheet, joined by identifier and filtered."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data import replicates, sheets
from oncofed.data.cohort import Cohort
from oncofed.data.formats.opening import has_sheet
from oncofed.data.identifiers import overlap, repair
from oncofed.data.matrix import Matrix, merge_rows
from oncofed.data.names import distinct, label_key, positions
from oncofed.data.reading import read_matrices
from oncofed.data.tables import find_column, name_of, read_table
from oncofed.errors import InputError
from oncofed.study.schema import Study
from oncofed.study.sources import Source


def load_cohort(source: Source, study: Study) -> Cohort:
    """The samples that the study can use, in the sheet's order. None is a test sample yet."""
    return merge_replicates(load_runs(source, study), source, study)


def load_runs(source: Source, study: Study) -> Cohort:
    """The same, before replicates are compared and merged."""
    files = source.matrix_files()
    if not files and not study.task.startswith("drug"):
        raise InputError("The study names no measurements. Set `matrix` under [data] or the site.")
    table = _sheet_table(source, study)
    where = name_of(table)
    notes: dict[str, int] = {}
    if table is None:
        matrix = read_matrices(files) if files else None
        sheet = pd.DataFrame(index=pd.Index(matrix.samples if matrix else [], object))
    else:
        sheet = read_table(table, _needed(source, study))
        if sheet.empty:
            raise InputError(f"{where} has no rows below its header. Add one for each sample.")
        matrix, column = _read_beside(sheet, source)
        sheet = sheets.by_sample(sheet, column, where)
        if column not in _needed(source, study) and column == "sample_id":
            sheet = sheet.drop(columns=column)
    sheet = sheets.without_spelled_gaps(sheet.rename_axis("sample_id"), study.columns())

    values = np.zeros((len(sheet), 0), np.float32)
    rows = np.arange(len(sheet))
    if matrix:
        values, notes = matrix.values, dict(matrix.notes)
        rows = pd.Index(matrix.samples, object).get_indexer(sheet.index)
        if (rows < 0).all():
            raise _nothing_shared(sheet, matrix, source, where)
        notes["samples without a row in the sheet"] = len(values) - int((rows >= 0).sum())
    keep = _usable(sheet, values, rows, source, study, notes, where)
    sheet, rows = sheet[keep], rows[keep]
    if not np.array_equal(rows, np.arange(len(values))):
        values = values[rows]
    cohort = Cohort(
        values=values,
        features=matrix.features if matrix else [],
        sheet=sheet,
        patients=_patients(sheet, source, where),
        platforms=_platforms(sheet, source, where),
        test=np.zeros(len(sheet), bool),
        notes={what: count for what, count in notes.items() if count},
    )
    del matrix, values
    return _without_outcomes(cohort, study)


def sheet_for(table: Any, samples: list[str], columns: list[str]) -> pd.DataFrame:
    """These columns of a sheet for exactly these samples, such as new ones to predict for."""
    sheet, where = read_table(table, columns), name_of(table)
    naming = max(
        sheets.identifier_columns(sheet),
        key=lambda column: overlap(samples, sheets.identifiers_in(sheet, column)),
    )
    sheet = sheets.by_sample(sheet, naming, where)
    sheet.index = pd.Index(repair(list(sheet.index), samples), object, name="sample_id")
    if absent := [sample for sample in samples if sample not in sheet.index]:
        raise InputError(f"{where} has no row for sample '{absent[0]}'. Give it one.")
    return sheets.without_spelled_gaps(sheet[columns], columns).loc[samples]


def _needed(source: Source, study: Study) -> list[str]:
    own = (source.patient, source.site, source.split, source.cohort, source.replicates)
    return [*study.columns(), *filter(None, (*own, source.sample)), *source.keep]


def _sheet_table(source: Source, study: Study) -> Any:
    if source.samples is not None:
        return source.samples
    for file in source.matrix_files().values():
        if has_sheet(file.matrix):
            return file.matrix
    if needed := _needed(source, study):
        raise InputError(
            f"The study needs the column '{needed[0]}', but names no sample sheet. Set `samples`."
        )
    return None


def _read_beside(sheet: pd.DataFrame, source: Source) -> tuple[Matrix | None, str]:
    """The matrix, and the sheet's column that names its samples."""
    columns = [source.sample] if source.sample else sheets.identifier_columns(sheet)
    if not (files := source.matrix_files()):
        return None, columns[0]
    names = {column: set(sheets.identifiers_in(sheet, column)) - {""} for column in columns}
    matrix = read_matrices(files, samples=set().union(*names.values()))
    best = max(columns, key=lambda column: overlap(matrix.samples, names[column]))
    return replace(matrix, samples=repair(matrix.samples, names[best])), best


def _nothing_shared(sheet: pd.DataFrame, matrix: Matrix, source: Source, where: str) -> InputError:
    files = " and ".join(name_of(file.matrix) for file in source.matrix_files().values())
    return InputError(
        f"{files} and {where} have no sample in common: the matrix has "
        f"{', '.join(map(repr, matrix.samples[:3]))} and the sheet "
        f"{', '.join(map(repr, sheet.index[:3]))}. Use the same identifiers in both, or set "
        "`sample` to the sheet's column that holds them."
    )


def _usable(
    sheet: pd.DataFrame,
    values: NDArray[np.float32],
    rows: NDArray[Any],
    source: Source,
    study: Study,
    notes: dict[str, int],
    where: str,
) -> NDArray[np.bool_]:
    """Which of the sheet's samples stay. Each that goes is counted under its first reason."""
    passing = {"samples without a row in the matrix": rows >= 0}
    for column, rule in source.keep.items():
        passing[f"samples filtered out by {column}"] = sheets.wanted_by(sheet[column], rule, where)
    for what, name in (("a label", study.label), ("a time", study.time), ("an event", study.event)):
        if name:
            passing[f"samples without {what}"] = sheet[name].notna().to_numpy()
    if values.shape[1]:
        measured = ~np.isnan(np.fmax.reduce(values, axis=1))
        passing["samples without any measurement"] = measured[rows]
    keep = np.ones(len(sheet), bool)
    for what, passes in passing.items():
        notes[what] = int((keep & ~passes).sum())
        keep &= passes
    if len(sheet) and not keep.any():
        reasons = ", ".join(f"{notes[what]} {what}" for what in passing if notes[what])
        raise InputError(f"{where}: no sample is left ({reasons}). Fill in what is missing.")
    return keep


def _filled(sheet: pd.DataFrame, column: str, where: str) -> NDArray[Any]:
    if (empty := sheet[column].isna()).any():
        raise InputError(
            f"{where}: column '{column}' is empty for sample '{sheet.index[empty][0]}'. "
            "Fill it in, or remove the sample."
        )
    return np.array(sheet[column], object)


def _patients(sheet: pd.DataFrame, source: Source, where: str) -> NDArray[Any]:
    return (
        _filled(sheet, source.patient, where) if source.patient else np.array(sheet.index, object)
    )


def _platforms(sheet: pd.DataFrame, source: Source, where: str) -> NDArray[Any]:
    column = find_column(list(sheet.columns), source.platform) if source.platform else None
    if column is None:
        return np.full(len(sheet), source.platform or "", object)
    given = _filled(sheet, column, where)
    names = distinct(given)
    return np.array([names[at] for at in positions(given, names)], object)


def _without_outcomes(cohort: Cohort, study: Study) -> Cohort:
    """Drop a feature that is the outcome itself, as in a matrix that also holds its sheet."""
    copies = []
    for column in filter(None, (study.label, study.time, study.event)):
        if (name := find_column(cohort.features, column)) is not None:
            outcome = pd.to_numeric(cohort.sheet[column].str.replace(",", "."), errors="coerce")
            position = cohort.features.index(name)
            if np.allclose(cohort.values[:, position], outcome.to_numpy(float, na_value=np.nan)):
                copies.append(position)
    if not copies:
        return cohort
    features = [name for position, name in enumerate(cohort.features) if position not in copies]
    values = np.ascontiguousarray(np.delete(cohort.values, copies, axis=1))
    without = replace(cohort, values=values, features=features)
    return without.noting("matrix columns that repeat the outcome", len(copies))


def replicate_names(runs: Cohort, column: str) -> NDArray[Any]:
    """The sample that each run measures. A run with an empty cell is a sample by itself."""
    names = runs.sheet[column]
    return np.asarray(names.fillna(runs.sheet.index.to_series()), object)


def merge_replicates(runs: Cohort, source: Source, study: Study) -> Cohort:
    """Drop runs that disagree with their replicates, and average the rest."""
    if not source.replicates:
        return runs
    where = name_of(_sheet_table(source, study))
    groups, names = pd.factorize(replicate_names(runs, source.replicates))
    facts = runs.sheet[[*dict.fromkeys(_needed(source, study))]].assign(platform=runs.platforms)
    for column in facts.columns.difference([source.sample, *source.keep]):
        kinds = facts[column].map(label_key, na_action="ignore").groupby(groups).nunique()
        if (kinds > 1).any():
            raise InputError(
                f"{where}: the replicates of '{names[kinds.idxmax()]}' differ in '{column}'. "
                "Correct the sheet."
            )
    keep = replicates.agreeing(runs.values, groups, source.min_replicate_correlation)
    if not keep.any():
        raise InputError(
            f"{where}: no two runs of a sample correlate above {source.min_replicate_correlation}. "
            f"Check column '{source.replicates}', or lower `min_replicate_correlation`."
        )
    kept, first, renumbered = np.unique(groups[keep], return_index=True, return_inverse=True)
    groups[keep], groups[~keep] = renumbered, -1
    index = pd.Index(names[kept], object, name="sample_id")
    merged = replace(runs, values=runs.values[:, :0]).take(np.flatnonzero(keep)[first])
    merged = replace(
        merged,
        values=merge_rows(runs.values, groups),
        sheet=merged.sheet.set_axis(index),
        patients=merged.patients if source.patient else np.array(index, object),
    )
    merged = merged.noting("runs that disagree with their replicates", int((~keep).sum()))
    return merged.noting("replicate runs merged", int(keep.sum()) - len(kept))
