"""Read a declared layout: drop what the engine marked, and combine precursors into proteins."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data import limits
from oncofed.data.formats.grid import Grid
from oncofed.data.identifiers import MARKED, feature_name, overlap
from oncofed.data.layouts import Layout, sample_columns
from oncofed.data.matrix import Matrix
from oncofed.data.maxlfq import quantify
from oncofed.errors import InputError

MAX_Q_VALUE = np.float32(0.01)
# The diann package takes a smaller quantity for a failed one.
SMALLEST_QUANTITY = np.exp(-10.0)
TRUE = frozenset({"+", "1", "true", "yes", "wahr"})


def read_layout(
    grid: Grid, layout: Layout, level: str | None, features: Collection[str], proteotypic: bool
) -> Matrix:
    """Names are as in the file. Values are too, unless they come from MaxLFQ and so are log2."""
    roles = {
        "proteins": layout.proteins,
        "genes": layout.genes if level == "genes" or (features and not level) else (),
        "runs": layout.runs,
        "precursors": layout.precursors,
        "charge": layout.charge,
        "proteotypic": layout.proteotypic if proteotypic else (),
        "channel": layout.channel,
        **layout.flags,
    }
    found = {role: at for role, names in roles.items() if (at := grid.find(*names)) is not None}
    columns = list(dict.fromkeys(found.values()))
    samples = {} if layout.runs else sample_columns(grid, layout)
    samples = {column: name for column, name in samples.items() if not grid.holds_words(column)}
    long = (grid.find(*layout.quantities), *map(grid.find, layout.q_values))
    numeric = [column for column in long if column is not None] if layout.runs else list(samples)
    max_rows = limits.REPORT_ROWS if layout.runs or layout.precursors else limits.SIDE
    cells, numbers = grid.read(columns, numeric, max_rows)
    text = {role: cells[columns.index(column)] for role, column in found.items()}

    names = choose_names(text["proteins"], text.get("genes"), level, features, grid.where)
    keep, notes = _passing(text, numbers[:, 1:] if layout.runs else numbers[:, :0], layout)
    if not layout.runs and not layout.precursors:
        values = np.ascontiguousarray(numbers[keep].T)
        return Matrix(values, list(samples.values()), list(names[keep]), notes=notes)

    if layout.runs:
        if len(set(text.get("channel", pd.Categorical([])).categories) - {""}) > 1:
            raise InputError(
                f"{grid.where} holds several channels a run. Give the protein matrix instead."
            )
        keep &= text["runs"] != ""
        run_names = [name for name in text["runs"].categories if name]
        entries = np.flatnonzero(keep)
        runs = pd.Index(run_names).get_indexer(text["runs"].categories).astype(np.int32)
        runs, quantities = runs[text["runs"].codes[entries]], numbers[entries, 0]
    else:
        run_names = list(samples.values())
        entries, runs = np.nonzero(keep[:, None] & ~np.isnan(numbers))
        quantities = numbers[entries, runs]
    del numbers
    values, proteins = _combine(text, names, entries, runs, quantities, run_names, grid.where)
    return Matrix(values, run_names, proteins, "log2", notes)


def choose_names(
    proteins: pd.Categorical,
    genes: pd.Categorical | None,
    level: str | None,
    features: Collection[str],
    where: str,
) -> pd.Categorical:
    """Accessions, unless genes were asked for or are what the model knows."""
    if genes is None or not any(genes.categories):
        if level == "genes":
            raise InputError(
                f"{where} has no gene names. Leave `level` out, and give a `mapping` table."
            )
        return proteins
    if level:
        return genes if level == "genes" else proteins
    return max(
        proteins, genes, key=lambda names: overlap(map(feature_name, names.categories), features)
    )


def _passing(
    text: dict[str, pd.Categorical], q_values: NDArray[np.float32], layout: Layout
) -> tuple[NDArray[np.bool_], dict[str, int]]:
    def rows_where(role: str, test: Any) -> NDArray[np.bool_]:
        outcomes = np.array([bool(test(cell)) for cell in text[role].categories])
        return np.asarray(outcomes[text[role].codes])

    def is_true(cell: str) -> bool:
        return cell.lower() in TRUE

    reasons = [(note, rows_where(note, is_true)) for note in layout.flags if note in text]
    reasons += [(note, rows_where("proteins", mark.search)) for note, mark in MARKED.items()]
    doubtful = np.asarray((q_values > MAX_Q_VALUE).any(axis=1))
    reasons.append(("rows above a q-value of 0.01 dropped", doubtful))
    if "proteotypic" in text:
        reasons.append(("rows of shared precursors dropped", ~rows_where("proteotypic", is_true)))
    keep = np.ones(len(q_values), bool)
    notes: Counter[str] = Counter()
    for note, failing in reasons:
        notes[note] += int((keep & failing).sum())
        keep &= ~failing
    return keep, dict(+notes)


def _combine(
    text: dict[str, pd.Categorical],
    names: pd.Categorical,
    entries: NDArray[Any],
    runs: NDArray[Any],
    quantities: NDArray[np.float32],
    run_names: Sequence[str],
    where: str,
) -> tuple[NDArray[np.float32], list[str]]:
    """Runs x proteins in log2, and the proteins, from the table's rows at `entries`."""
    if (quantities < 0).any():
        raise InputError(
            f"{where}: '{names[entries[np.argmax(quantities < 0)]]}' has a negative quantity. "
            "Give the report as the search engine wrote it."
        )
    usable = (quantities > SMALLEST_QUANTITY) & np.isfinite(quantities) & (names != "")[entries]
    entries, runs, logs = entries[usable], runs[usable], np.log2(quantities[usable])
    proteins = names[entries].remove_unused_categories()
    limits.check(where, len(run_names), limits.REPORT_RUNS, "runs")
    limits.check(where, len(proteins.categories), limits.SIDE, "proteins")
    precursors = text.get("precursors", names).codes[entries].astype(np.int64)
    if "charge" in text:
        precursors = precursors * len(text["charge"].categories) + text["charge"].codes[entries]
    shape = len(run_names), len(proteins.categories)
    return quantify(proteins.codes, precursors, runs, logs, shape), list(proteins.categories)
