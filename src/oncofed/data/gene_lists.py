"""Gene sets, lists of genes, and the genes that features stand for."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from oncofed.data.mapping import translate
from oncofed.data.tables import read_table
from oncofed.errors import InputError


def read_gene_sets(path: Path) -> dict[str, set[str]]:
    """A GMT file, which may be compressed. Symbols are upper-cased."""
    try:
        with pa.input_stream(path) as stream:
            text = stream.read().decode("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        problem = "is not GMT text in UTF-8" if path.is_file() else "does not exist"
        raise InputError(f"{path} {problem}. Correct explain.gene_sets.") from error
    sets: dict[str, set[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        cells = [cell.strip().strip('"') for cell in line.split("\t")]
        if len(cells) < 2 and cells[0]:
            raise InputError(
                f"{path}: line {number} is not a gene set. GMT has a name, a description and the "
                "genes, separated by tabs."
            )
        # Enrichr's libraries write a weight after each gene.
        if genes := {cell.partition(",")[0].upper() for cell in cells[2:] if cell}:
            sets.setdefault(cells[0], set()).update(genes)
    if not sets:
        raise InputError(f"{path} holds no gene set. Correct explain.gene_sets.")
    return sets


def read_gene_list(table: Any, known: Collection[str]) -> list[str]:
    """The column that names most of the `known` genes, upper-cased. It may lack a heading."""
    frame = read_table(table)
    columns = [[name, *cells.dropna()] for name, cells in frame.items()]
    columns = [[cell.upper() for cell in column] for column in columns]
    heading, *genes = max(columns, key=lambda column: len(set(column).intersection(known)))
    return list(dict.fromkeys([heading, *genes] if heading in known else genes))


def by_symbol(features: Sequence[str], symbols: Any) -> list[str]:
    """The features under their gene symbols, keeping a matrix's prefix such as `rna:`."""
    if symbols is None or not features:
        return list(features)
    parts = [feature.rpartition(":") for feature in features]
    names, _ = translate([name for *_, name in parts], symbols)
    return [prefix + colon + name for (prefix, colon, _), name in zip(parts, names, strict=True)]


def genes_of(symbol: str) -> list[str]:
    """A group of proteins stands for several genes."""
    return symbol.rpartition(":")[2].upper().split(";")
