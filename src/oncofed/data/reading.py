"""Any supported file in, a matrix out: the one path for studies, `predict` and `convert`."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data import identifiers
from oncofed.data.formats.opening import name_of, opened
from oncofed.data.layouts import recognise
from oncofed.data.mapping import translate
from oncofed.data.matrix import Matrix, merge_rows
from oncofed.data.plain import read_plain
from oncofed.data.scale import to_log2
from oncofed.data.search_engines import read_layout
from oncofed.errors import InputError
from oncofed.study.sources import MatrixFile

# What stands where a feature has no name, and the rows that read counters add.
NO_FEATURE = re.compile(r"|NA|nan|NaN|#N/A|-+|\?|__[a-z_]+")


def read_matrix(
    table: Any,
    *,
    samples: Collection[str] = (),
    features: Collection[str] = (),
    scale: Literal["linear", "log2"] | None = None,
    mapping: Any = None,
    rows: Literal["samples", "features"] | None = None,
    level: Literal["proteins", "genes"] | None = None,
    proteotypic: bool = True,
) -> Matrix:
    """Read a path, DataFrame or AnnData. The options are those of `study.sources.Reading`.

    `samples` (a sheet's) or `features` (a model's) tell the orientation and the spelling.
    """
    with opened(table) as grid:
        if layout := recognise(grid):
            matrix = read_layout(grid, layout, level, features, proteotypic)
        else:
            matrix = read_plain(grid, samples, features, rows, level)
    where = grid.where
    del grid
    matrix = _tidy_samples(matrix, samples, where)
    if not matrix.values.size:
        dropped = "".join(f"; {count} {what}" for what, count in matrix.notes.items() if count)
        raise InputError(f"{where} holds no measurements{dropped}. Check that it is complete.")
    matrix = _without_infinities(matrix)
    if not matrix.scale:
        matrix = to_log2(matrix, scale or (layout.scale if layout else None), where)
    matrix = _tidy_features(matrix, features, mapping)
    notes = {what: count for what, count in matrix.notes.items() if count}
    return replace(matrix, notes=notes, layout=layout.name if layout else "matrix")


def read_matrices(
    tables: Any, *, samples: Collection[str] = (), features: Collection[str] = (), **options: Any
) -> Matrix:
    """One table; or several by name, joined on their shared samples with features as `rna:NAME`.

    A `MatrixFile` among several brings its own options.
    """
    if not isinstance(tables, Mapping):
        return read_matrix(tables, samples=samples, features=features, **options)
    parts: dict[str, Matrix] = {}
    for name, table in tables.items():
        own = [one.removeprefix(f"{name}:") for one in features if one.startswith(f"{name}:")]
        if isinstance(table, MatrixFile):
            parts[name] = read_matrix(
                table.matrix, samples=samples, features=own, **table.options()
            )
        else:
            parts[name] = read_matrix(table, samples=samples, features=own, **options)
        samples = samples or parts[name].samples
    if list(parts) == [""]:
        return parts[""]
    return _join(parts, [name_of(getattr(table, "matrix", table)) for table in tables.values()])


def _join(parts: Mapping[str, Matrix], files: list[str]) -> Matrix:
    indexes = [pd.Index(part.samples) for part in parts.values()]
    shared = indexes[0]
    for index in indexes[1:]:
        shared = shared[shared.isin(index)]
    if shared.empty:
        examples = " and ".join(f"'{index[0]}'" for index in indexes)
        raise InputError(
            f"{' and '.join(files)} have no sample in common: they start with {examples}. "
            "Give each sample one name in all of them."
        )
    features: list[str] = []
    notes: dict[str, int] = {}
    values = np.empty((len(shared), sum(len(part.features) for part in parts.values())), np.float32)
    for (name, part), index in zip(parts.items(), indexes, strict=True):
        columns = slice(len(features), len(features) + len(part.features))
        values[:, columns] = part.values[index.get_indexer(shared)]
        prefix = f"{name}:" if name else ""
        features += [prefix + feature for feature in part.features]
        notes |= {f"{prefix} {what}".strip(): count for what, count in part.notes.items()}
    if partial := len(set().union(*indexes)) - len(shared):
        notes["samples missing from one of the matrices"] = partial
    logged = all(part.scale for part in parts.values())
    return Matrix(values, list(shared), features, "log2" if logged else None, notes)


def _tidy_samples(matrix: Matrix, known: Collection[str], where: str) -> Matrix:
    names = [identifiers.run_name(name) for name in matrix.samples]
    if "" in names:
        nameless = np.array([not name for name in names])
        if not np.isnan(matrix.values[nameless]).all():
            raise InputError(
                f"{where} has measurements without a sample's name, after "
                f"'{names[max(0, names.index('') - 1)]}'. Name the sample, or remove it."
            )
        given = [name for name in matrix.samples if name]
        matrix = replace(matrix, values=matrix.values[~nameless], samples=given)
        names = [name for name in names if name]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        given = [old for old, new in zip(matrix.samples, names, strict=True) if new == repeated[0]]
        paths = f" (as {given[0]} and {given[1]})" if given[0] != given[1] else ""
        raise InputError(
            f"{where}: sample '{repeated[0]}' appears twice{paths}. Give each a name of its own; "
            "a sheet column named by `replicates` can then merge them."
        )
    return replace(matrix, samples=identifiers.repair(names, known))


def _without_infinities(matrix: Matrix) -> Matrix:
    """They are logs or ratios of zero, so nothing was detected."""
    count = 0
    for band in np.array_split(matrix.values, matrix.values.size // 2**20 + 1):
        if (infinite := np.isinf(band)).any():
            count += int(infinite.sum())
            band[infinite] = np.nan
    return replace(matrix, notes=matrix.notes | {"infinite values taken as missing": count})


def _tidy_features(matrix: Matrix, known: Collection[str], mapping: Any) -> Matrix:
    notes = Counter(matrix.notes)
    # A name that a model knows has been through this already.
    known = set(known)
    names = [name if name in known else _tidy_feature(name, notes) for name in matrix.features]
    kept = [name for name in names if name]
    if mapping is not None and kept:
        kept, notes["features not in the mapping table, kept as named"] = translate(kept, mapping)
    kept = identifiers.repair(kept, known)
    codes, features = pd.factorize(np.array(kept, object))
    notes["repeated features averaged"] = len(kept) - len(features)
    notes["groups of several proteins or genes, kept as sets"] = sum(";" in one for one in features)
    values: NDArray[np.float32] = matrix.values
    if len(features) < len(names):
        groups = np.full(len(names), -1)
        groups[[bool(name) for name in names]] = codes
        values = merge_rows(values.T, groups).T
    return replace(matrix, values=values, features=list(features), notes=dict(notes))


def _tidy_feature(name: str, notes: Counter[str]) -> str:
    """The name to use, or the empty text for a feature to drop."""
    if name.isalnum() and not NO_FEATURE.fullmatch(name):
        return name
    for note, mark in identifiers.MARKED.items():
        if mark.search(name):
            notes[note] += 1
            return ""
    if identifiers.is_date(name):
        symbol = identifiers.symbol_before_date(name)
        fate = "restored" if symbol else "dropped as ambiguous"
        notes[f"gene symbols that a spreadsheet turned into dates, {fate}"] += 1
        return symbol
    if NO_FEATURE.fullmatch(name := identifiers.feature_name(name)):
        notes["features without a name dropped"] += 1
        return ""
    return name
