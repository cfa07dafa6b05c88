"""Drug descriptors: the zero filter and the scaling, from sums over training responses.

As in Nolte et al. (2023), a descriptor that is zero for 90% of the drugs is dropped and the others
are scaled to [0, 1]. Extremes are not sums, so where compounds stay unnamed z-scores stand in.
Fingerprints are meant to be sparse: they are kept, and only logged.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.drugs.chemistry import FINGERPRINTS, columns_of
from oncofed.errors import InputError
from oncofed.records import Arrays, Numbers

_MOST_ZEROS, _CLIP_AT = 0.9, 5.0
_ROWS_AT_ONCE = 1024


def count(table: pd.DataFrame, names: list[str], responses: Numbers) -> Arrays:
    """`responses` is each row's number of training responses."""
    sums = np.zeros((4, len(names)))
    for weights, values in _blocks(table, names, responses):
        present = values == values
        nonzero = (present & (values != 0)).astype(np.float32)
        uncounted = present & (np.abs(np.rint(values)) != values)
        sums += [weights @ present, weights @ nonzero, nonzero.sum(0), uncounted.sum(0)]
    return dict(zip(("present", "nonzero", "drugs", "uncounted"), sums.astype(int), strict=True))


def select(names: list[str], sums: Arrays, fewest_drugs: int) -> tuple[list[str], Arrays]:
    """The descriptors that are kept, and which of them are counts in a fingerprint."""
    counted = pd.Index(names).isin(columns_of(FINGERPRINTS)) | (not sums["uncounted"].any())
    common = sums["nonzero"] > (1 - _MOST_ZEROS) * sums["present"].max(initial=0)
    kept = (counted | common) & (sums["drugs"] >= fewest_drugs)
    if names and not kept.any():
        raise InputError(
            f"None of the {len(names)} drug descriptors has a value other than zero for enough "
            "drugs. Check `drug_features` or `structures`."
        )
    values = {"counted": counted[kept], "present": sums["present"][kept]}
    return [name for name, keep in zip(names, kept, strict=True) if keep], values


def moments(table: pd.DataFrame, names: list[str], responses: Numbers) -> Arrays:
    sums = np.zeros((2, len(names)))
    for weights, values in _blocks(table, names, responses):
        values = np.nan_to_num(values).astype(float)
        sums += [weights @ values, weights @ values**2]
    return {"descriptor sum": sums[0], "descriptor squares": sums[1]}


def standard_scaling(sums: Arrays, kept: Arrays) -> Arrays:
    mean = sums["descriptor sum"] / kept["present"]
    variance = sums["descriptor squares"] / kept["present"] - mean**2
    return _scaling(mean, np.sqrt(np.where(variance > 1e-11 * mean**2, variance, 0)), mean, kept)


def of_listed(table: pd.DataFrame, names: list[str], drugs: Numbers, listed: int) -> Arrays:
    """The site's descriptors of the study's drugs. `drugs` is each row's place in the list."""
    values = np.full((listed, len(names)), np.nan)
    values[drugs[drugs >= 0]] = _aligned(table[drugs >= 0], names)
    return {"descriptors": np.nan_to_num(values), "describers": ~np.isnan(values)}


def range_scaling(sums: Arrays, kept: Arrays) -> Arrays:
    """With `descriptors`, the prepared table of the listed drugs."""
    with np.errstate(invalid="ignore"):
        values = sums["descriptors"] / sums["describers"]
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    scaling = _scaling(least, most - least, np.nanmean(values, 0), kept)
    return scaling | {"descriptors": _scaled(values.astype(np.float32), scaling)}


def prepare(table: pd.DataFrame, names: list[str], scaling: Arrays) -> NDArray[np.float32]:
    return _scaled(_aligned(table, names), scaling)


def _scaling(origin: Numbers, span: Numbers, usual: Numbers, kept: Arrays) -> Arrays:
    gain = np.divide(1, span, out=np.zeros_like(span), where=span > 0)
    return {"counted": kept["counted"], "origin": origin, "gain": gain, "usual": usual}


def _scaled(values: NDArray[np.float32], scaling: Arrays) -> NDArray[np.float32]:
    """In place."""
    other = ~scaling["counted"]
    origin, gain, usual = (scaling[name][other] for name in ("origin", "gain", "usual"))
    rest = values[:, other]
    rest = ((np.where(np.isnan(rest), usual, rest) - origin) * gain).clip(-_CLIP_AT, _CLIP_AT)
    np.log1p(np.fmax(values, 0, out=values), out=values)
    values[:, other] = rest
    return values


def _aligned(table: pd.DataFrame, names: list[str]) -> NDArray[np.float32]:
    return np.array(table.reindex(columns=names).to_numpy(np.float32), order="C")


def _blocks(table: pd.DataFrame, names: list[str], responses: Numbers) -> Any:
    rows = np.flatnonzero(responses)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        yield responses[some].astype(np.float32), _aligned(table.iloc[some], names)
