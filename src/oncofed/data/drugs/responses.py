"""A table of drug responses, long or wide, as one row a measurement."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from oncofed.data import identifiers
from oncofed.data.drugs.names import drug_column, tidy_drugs
from oncofed.data.names import column_key
from oncofed.data.tables import find_column, name_of, numbers, read_table
from oncofed.errors import InputError
from oncofed.study.drugs import Response

_SAMPLE_COLUMNS = ("sample id", "sample", "cell line", "cell line name", "ccle cell line name")
# What CCLE and CTRP call their columns.
_PORTAL_COLUMNS = {"activityarea": "ActArea", "auc": "area under curve"}
# Loose, so that a column of values such as ">10" is refused, not passed over as words.
_NUMBER = r"[^A-Za-z]*\d([eE].?\d+)?( .*|[^A-Za-z]*)"
_FRACTION = r"\W?\d*[.,]\d+([eE].?\d+)?"


def read_responses(
    table: Any, response: Response, samples: Collection[str], synonyms: Mapping[str, str]
) -> pd.DataFrame:
    """`sample_id`, `drug` and `value`, without the empty cells; a pair may repeat.

    `samples`, where the site has any, tell which column or which side names the samples.
    """
    where, cells = name_of(table), read_table(table, [response.column] if response.column else [])
    if cells.empty or cells.shape[1] < 2:
        raise InputError(f"{where} holds no responses. It needs samples, drugs and values.")
    drug = drug_column(cells.columns)
    value = _value_column(list(cells.columns), response)
    if drug and value and value != drug:
        long = _from_long(cells, drug, value, samples, where)
    elif drug and _is_long(cells.drop(columns=drug), samples):
        raise InputError(
            f"{where} has no column '{response.metric}' or 'value'. Name the responses' column "
            f'in the study, as in response = {{ ..., column = "{cells.columns[-1]}" }}.'
        )
    else:
        long = _from_wide(cells, drug, samples, where)
    long = long[long["value"].notna()]
    if long.empty:
        raise InputError(f"{where} holds no responses: every value is empty.")
    which, names = pd.factorize(long["sample_id"])
    return pd.DataFrame(
        {
            "sample_id": np.array(identifiers.repair(list(names), samples), object)[which],
            "drug": tidy_drugs(long["drug"], synonyms, where),
            "value": long["value"].to_numpy(float),
        }
    )


def _value_column(columns: list[str], response: Response) -> str | None:
    if response.column:
        return response.column
    without_unit = {re.sub(r"\s*[(\[].*", "", name): name for name in columns}
    portal = _PORTAL_COLUMNS.get(column_key(response.metric), response.metric)
    for wanted in (response.metric, portal, "value", "response"):
        found = find_column(columns, wanted)
        if found := found or without_unit.get(find_column(list(without_unit), wanted) or ""):
            return found
    return None


def _is_long(others: pd.DataFrame, samples: Collection[str]) -> bool:
    return _sample_column(others, samples) is not None


def _sample_column(cells: pd.DataFrame, samples: Collection[str]) -> str | None:
    """The column that names most of the samples or, failing that, that is called so."""
    # Annotations come first; the other thousand columns of a wide table are responses.
    columns: list[str] = list(cells.columns[:20])
    shared = [identifiers.overlap(cells[name].dropna().unique(), samples) for name in columns]
    if max(shared, default=0):
        return columns[int(np.argmax(shared))]
    return next(filter(None, (find_column(columns, name) for name in _SAMPLE_COLUMNS)), None)


def _from_long(
    cells: pd.DataFrame, drug: str, value: str, samples: Collection[str], where: str
) -> pd.DataFrame:
    others = cells.drop(columns=[drug, value])
    sample = _sample_column(others, samples)
    if sample is None and samples and others.empty:
        raise InputError(f"{where} has no column of samples. Add one, named sample_id.")
    if sample is None and samples:
        sample = others.columns[0]
    values = numbers(cells[value], where)
    for column in filter(None, (sample, drug)):
        _refuse_unnamed(cells[column][~np.isnan(values)], where)
    # A compound library screened on one cell line need not name it.
    names = cells[sample].to_numpy(object) if sample else "sample"
    return pd.DataFrame({"sample_id": names, "drug": cells[drug].to_numpy(object), "value": values})


def _from_wide(
    cells: pd.DataFrame, drug: str | None, samples: Collection[str], where: str
) -> pd.DataFrame:
    down = _sample_column(cells, samples)
    header = identifiers.repair(list(cells.columns), samples)
    known = [name for name, own in zip(cells.columns, header, strict=True) if own in samples]
    if drug or len(known) > (identifiers.overlap(cells[down].dropna(), samples) if down else 0):
        first, sides = drug or cells.columns[0], ["drug", "sample_id"]
        columns = [name for name in cells.columns if name != first]
        # Whatever stands before the first known sample annotates the drugs.
        columns = columns[columns.index(known[0]) :] if known and known[0] != first else columns
    else:
        first, sides = down or cells.columns[0], ["sample_id", "drug"]
        columns = _drug_columns(cells, first, where)
    if not columns:
        raise InputError(f"{where} has no column of responses beside '{first}'. Add them.")
    values = np.column_stack([numbers(cells[name], where) for name in columns])
    _refuse_unnamed(cells[first][~np.isnan(values).all(1)], where)
    # A name that heads two columns is a repeated measurement.
    across = np.array([re.sub(r" \(column \d+\)$", "", name) for name in columns], object)
    rows = cells[first].to_numpy(object).repeat(len(columns))
    return pd.DataFrame(
        {sides[0]: rows, sides[1]: np.tile(across, len(cells)), "value": values.ravel()}
    )


def _drug_columns(cells: pd.DataFrame, sample: str, where: str) -> list[str]:
    """Words annotate the samples. So do whole numbers, such as identifiers, before their column."""
    drugs, before = [], cells.columns[: cells.columns.get_loc(sample)]
    for name in cells.columns.drop(sample):
        if cells[name].str.fullmatch(_FRACTION if name in before else _NUMBER).any():
            drugs.append(name)
        elif (
            cells[name].str.contains("[A-Za-z]").any()
            and cells.groupby(sample)[name].nunique().max() > 1
        ):
            raise InputError(
                f"{where}: column '{name}' differs between rows of one sample. If it names the "
                "drugs, call it 'drug'; otherwise remove it."
            )
    return drugs


def _refuse_unnamed(names: pd.Series, where: str) -> None:
    if names.isna().any():
        raise InputError(
            f"{where}: row {names.index[names.isna()][0]} has a response, but column "
            f"'{names.name}' is empty. Fill it in, or remove the row."
        )
