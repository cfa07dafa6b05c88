"""The tables that search engines write, each as a declaration.

Column names match whatever their case and punctuation. Where a field lists several, they are
different versions' names for one thing, and the first that is there is used.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from oncofed.data.formats.grid import Grid
from oncofed.data.identifiers import RUN_SUFFIX
from oncofed.errors import InputError

type Names = tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    name: str
    proteins: Names
    genes: Names
    quantities: Names
    """A long report's column of quantities; or patterns that capture a wide table's samples."""
    marks: Names = ()
    """Further columns that are all there."""
    runs: Names = ()
    """A long report's column of runs. A wide table has none."""
    precursors: Names = ()
    """Rows are precursors, to be combined by MaxLFQ."""
    charge: Names = ()
    """Completes the name of a precursor."""
    proteotypic: Names = ()
    q_values: Names = ()
    """Every one that is there must pass."""
    flags: Mapping[str, Names] = field(default_factory=dict)
    """Columns that mark rows to drop, under the note that counts them."""
    channel: Names = ()
    samples_after: Names = ()
    """The last column of annotations."""
    scale: Literal["linear", "log2"] = "linear"


_NOT_DIANN_ANNOTATION = r"(?!(?:N\.|Protein\.|First\.Protein|Genes$|Proteotypic$|Precursor\.))(.+)"
_DIANN_RUNS = ("Run", "File.Name")
_SPECTRONAUT_PROTEINS = ("PG.ProteinGroups", "PG.ProteinAccessions", "PG.UniProtIds")
_SPECTRONAUT_RUNS = ("R.FileName", "R.Label", "R.Raw File Name")

LAYOUTS = (
    Layout(
        "DIA-NN report",
        proteins=("Protein.Group",),
        genes=("Genes",),
        quantities=("Precursor.Normalised", "Precursor.Quantity"),
        runs=_DIANN_RUNS,
        precursors=("Precursor.Id", "Modified.Sequence"),
        charge=("Precursor.Charge",),
        proteotypic=("Proteotypic",),
        q_values=("Q.Value", "Global.Q.Value", "PG.Q.Value"),
        flags={"decoys dropped": ("Decoy",)},
        channel=("Channel",),
    ),
    Layout(
        "DIA-NN report without precursors",
        proteins=("Protein.Group",),
        genes=("Genes",),
        quantities=("PG.MaxLFQ",),
        runs=_DIANN_RUNS,
        q_values=("PG.Q.Value", "Global.PG.Q.Value"),
        flags={"decoys dropped": ("Decoy",)},
        channel=("Channel",),
    ),
    Layout(
        "DIA-NN precursor matrix",
        proteins=("Protein.Group",),
        genes=("Genes",),
        quantities=("(.+)",),
        precursors=("Precursor.Id",),
        proteotypic=("Proteotypic",),
        samples_after=("Precursor.Id",),
    ),
    Layout(
        "DIA-NN protein matrix",
        marks=("Protein.Group", "Protein.Names"),
        proteins=("Protein.Group",),
        genes=("Genes",),
        quantities=(_NOT_DIANN_ANNOTATION,),
    ),
    Layout(
        "DIA-NN protein matrix",
        proteins=("Protein.Group", "Genes"),
        genes=("Genes",),
        quantities=(rf"(.+{RUN_SUFFIX})",),
    ),
    Layout(
        "MaxQuant protein groups",
        proteins=("Majority protein IDs", "Protein IDs"),
        genes=("Gene names",),
        quantities=(
            r"LFQ.intensity.(.+)",
            r"Reporter.intensity.corrected.(\d+\D.*)",
            r"Reporter.intensity.corrected.(\d+)",
            r"Intensity.(.+)",
        ),
        flags={
            "decoys dropped": ("Reverse", "Decoy"),
            "contaminants dropped": ("Potential contaminant", "Contaminant"),
            "proteins only identified by site dropped": ("Only identified by site",),
        },
    ),
    Layout(
        "TMT-Integrator table",
        marks=("ReferenceIntensity",),
        proteins=("Index",),
        genes=("Gene", "Index"),
        quantities=(r"(?!RefD?Int_)(.+)",),
        samples_after=("ReferenceIntensity",),
        scale="log2",
    ),
    Layout(
        "FragPipe combined proteins",
        marks=("Protein ID",),
        # Only `Protein` keeps the prefix that marks a contaminant.
        proteins=("Protein", "Protein ID"),
        genes=("Gene", "Gene Names"),
        quantities=(
            r"(.+).MaxLFQ.Intensity",
            r"(.+).Razor.Intensity",
            r"(.+)(?<!Unique)(?<!Total).Intensity",
        ),
    ),
    Layout(
        "Spectronaut report",
        proteins=_SPECTRONAUT_PROTEINS,
        genes=("PG.Genes",),
        quantities=("PG.Quantity", "PG.MS2Quantity"),
        runs=_SPECTRONAUT_RUNS,
        q_values=("PG.Qvalue",),
        flags={"decoys dropped": ("EG.IsDecoy",)},
    ),
    Layout(
        "Spectronaut precursor report",
        proteins=_SPECTRONAUT_PROTEINS,
        genes=("PG.Genes",),
        quantities=("FG.Quantity", "EG.TotalQuantity (Settings)", "FG.MS2Quantity"),
        runs=_SPECTRONAUT_RUNS,
        precursors=("EG.PrecursorId", "EG.ModifiedSequence", "EG.ModifiedPeptide"),
        charge=("FG.Charge",),
        proteotypic=("PEP.IsProteotypic",),
        q_values=("EG.Qvalue", "PG.Qvalue"),
        flags={"decoys dropped": ("EG.IsDecoy",)},
    ),
    Layout(
        "Spectronaut pivot report",
        proteins=(*_SPECTRONAUT_PROTEINS, "PG.Genes"),
        genes=("PG.Genes",),
        quantities=(r"(?:\[\d+\] |X\.\d+\.\.)?(.+)\.PG\.(?:MS2)?Quantity",),
    ),
    Layout(
        "Spectronaut precursor pivot report",
        proteins=_SPECTRONAUT_PROTEINS,
        genes=("PG.Genes",),
        quantities=(r"(?:\[\d+\] )?(.+)\.EG\.TotalQuantity.*",),
        precursors=("EG.PrecursorId",),
        proteotypic=("PEP.IsProteotypic",),
    ),
)
# Read as a plain matrix, a table with one of these would have scores and counts for samples.
ENGINE_COLUMNS = (
    "Precursor.Id",
    "Q.Value",
    "Razor + unique peptides",
    "Protein Probability",
    *_SPECTRONAUT_RUNS,
)


def recognise(grid: Grid) -> Layout | None:
    def has(names: Names) -> bool:
        return grid.find(*names) is not None

    for layout in LAYOUTS:
        if not (has(layout.proteins) and all(has((mark,)) for mark in layout.marks)):
            continue
        if layout.precursors and not has(layout.precursors):
            continue
        if layout.runs and has(layout.runs) and has(layout.quantities):
            return layout
        if not layout.runs and not has(_DIANN_RUNS) and sample_columns(grid, layout):
            return layout
    if (column := grid.find(*ENGINE_COLUMNS)) is not None:
        raise InputError(
            f"{grid.where} has a search engine's column '{grid.names[column]}', but no quantities "
            "for each sample in a known layout. Give the engine's whole report or protein table, "
            "or keep only the identifiers and the samples' columns."
        )
    return None


def sample_columns(grid: Grid, layout: Layout) -> dict[int, str]:
    """A wide table's columns of quantities, each with its sample."""
    last = grid.find(*layout.samples_after)
    for pattern in layout.quantities:
        found = {
            column: match[1]
            for column, name in enumerate(grid.names)
            if (last is None or column > last) and (match := re.fullmatch(pattern, name, re.I))
        }
        if found:
            return found
    return {}
