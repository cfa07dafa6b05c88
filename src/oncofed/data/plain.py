"""A plain matrix: which column names the rows, which are annotations, and which way it lies."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from oncofed.data import limits
from oncofed.data.formats.grid import Grid
from oncofed.data.identifiers import (
    ACCESSION,
    ENSEMBL_OR_REFSEQ,
    RUN_SUFFIX,
    feature_name,
    overlap,
    run_name,
)
from oncofed.data.matrix import Matrix
from oncofed.data.names import column_key
from oncofed.data.search_engines import choose_names
from oncofed.errors import InputError

GENE_COLUMNS = ("gene symbol", "Hugo_Symbol", "symbol", "gene name", "gene names", "genes", "gene")
# Annotations that hold numbers, and so would pass for samples.
NUMERIC_ANNOTATIONS = frozenset(
    {"entrezgeneid", "entrezid", "entrez", "ncbigeneid", "length", "genelength", "start", "end"}
    | {"chr", "chromosome", "nsequences", "nproteotypicsequences"}
)
SAMPLE_HEADER = re.compile(
    r"(sample|patient|subject|case|run|cellline|model|depmap|cosmic|preplims|specimen)s?(id|name)?"
)
FEATURE_HEADER = re.compile(
    r".*(gene|protein|symbol|accession|uniprot|ensembl|feature|probe|mirna|transcript).*"
    r"|idx|idref|attribname"
)
SAMPLE_NAME = re.compile(
    r"(?i)(TCGA|TARGET|GTEX|COSMIC|ACH|CVCL|C3[LN])[-_.].+|(GSM|[SE]RR|SIDM|S)\d+"
    rf"|(sample|patient|run|tumou?r)[-_ .]?\w+|.+{RUN_SUFFIX}"
)
DECIMAL = re.compile(r"-?\d+[.,]\d+")
TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")
DATABASE_NAME = re.compile(rf"{ENSEMBL_OR_REFSEQ}|hsa-.+|cg\d{{8}}|.+_at")
SYMBOL_OR_ACCESSION = re.compile(rf"{ACCESSION}|[A-Z][A-Za-z\d]{{1,9}}(-[A-Z\d]+)?")


def read_plain(
    grid: Grid,
    samples: Collection[str],
    features: Collection[str],
    rows: str | None,
    level: str | None,
) -> Matrix:
    """Names and values as in the file."""
    words = [column for column in range(len(grid.names)) if grid.holds_words(column)]
    index = _row_names(grid, words)
    known = {*samples, *features}
    annotations = set(words)
    annotations |= {*range(grid.leading or _leading(annotations, len(grid.names)))}
    annotations |= {
        column
        for column, name in enumerate(grid.names[:20])
        if column_key(name) in NUMERIC_ANNOTATIONS
    }
    # A known sample or feature is never an annotation: words in it are an error.
    annotations -= {column for column in annotations if grid.names[column] in known}
    numeric = [
        column
        for column, name in enumerate(grid.names)
        if name and column != index and column not in annotations
    ]
    _check_table(grid, index, numeric, words)
    genes = grid.find(*GENE_COLUMNS) if annotations - {index} or level == "genes" else None
    text, values = grid.read(
        list(dict.fromkeys([index, index if genes is None else genes])), numeric, limits.SIDE
    )
    down, across = list(text[0]), [grid.names[column] for column in numeric]
    corner = grid.names[index]
    if _mostly(DECIMAL, down) or (down and not any(down)):
        raise InputError(
            f"{grid.where}: column '{corner}' should name the rows, but starts with '{down[0]}'. "
            "Put the names of the samples or features in the first column."
        )
    rows = rows or _orient(grid, corner, down, across, samples, features)
    notes = {"annotation columns ignored": len(annotations - {index, *range(grid.leading)})}
    if down and TOTAL.fullmatch(down[-1]) and down[-1] not in known:
        text, values, down = [names[:-1] for names in text], values[:-1], down[:-1]
        notes["rows of totals dropped"] = 1
    if rows == "samples":
        return Matrix(np.ascontiguousarray(values), down, across, notes=notes)
    if genes is not None:
        down = list(choose_names(text[0], text[-1], level, features, grid.where))
    return Matrix(np.ascontiguousarray(values.T), across, down, notes=notes)


def _row_names(grid: Grid, words: Sequence[int]) -> int:
    if (named := grid.find("sample_id")) is not None and not grid.leading:
        return named
    if grid.index is not None and (grid.index in words or not words):
        return grid.index
    first = column_key(grid.names[0])
    if not words or SAMPLE_HEADER.fullmatch(first) or FEATURE_HEADER.fullmatch(first):
        return grid.index or 0
    # A first column of numbers counts the rows, or is a measurement.
    return 0 if first == "id" and words[0] > 1 else words[0]


def _leading(words: Collection[int], width: int) -> int:
    """How many columns on the left are annotations, with ages or lengths among their words."""
    ends = [
        column + 1
        for count, column in enumerate(sorted(words), 1)
        if count > 1 and column < min(3 * count, width / 2)
    ]
    return max(ends, default=0)


def _check_table(grid: Grid, index: int, numeric: Sequence[int], words: Sequence[int]) -> None:
    if not numeric:
        found = f"column '{grid.names[words[-1]]}' holds words" if words else "it has one column"
        raise InputError(
            f"{grid.where} has no columns of numbers: {found}. A matrix has one row of names, "
            "one column of names, and measurements between them."
        )
    decimals = [name for name in grid.names if DECIMAL.fullmatch(name)]
    if len(decimals) > len(numeric) / 2:
        raise InputError(
            f"{grid.where} starts with numbers ({decimals[0]}) where the header should be. "
            "Add a row of names."
        )


def _orient(
    grid: Grid,
    corner: str,
    down: Sequence[str],
    across: Sequence[str],
    samples: Collection[str],
    features: Collection[str],
) -> str:
    """What the rows are. The first piece of evidence that points one way decides."""
    for known, tidy, kinds in (
        (samples, run_name, ("samples", "features")),
        (features, feature_name, ("features", "samples")),
    ):
        exact = [len(set(known).intersection(names)) for names in (down, across)]
        counts = exact
        if known and max(exact) <= min(len(known), len(down), len(across)) / 2:
            counts = [overlap(map(tidy, names), known) for names in (down, across)]
        if counts[0] != counts[1]:
            return kinds[counts[0] < counts[1]]
    if grid.rows:
        return grid.rows
    if lean := _lean(column_key(corner), down, across):
        return "samples" if lean > 0 else "features"
    if samples or features or grid.where.startswith("The "):
        # Nothing matches, which the caller explains; or a DataFrame, whose rows are observations.
        return "samples"
    raise InputError(
        f"{grid.where}: cannot tell whether rows ('{down[0] if down else ''}') or columns "
        f"('{across[0]}') are the samples. Say what the rows are: --rows samples or --rows "
        'features (in a study, rows = "samples").'
    )


def _lean(corner: str, down: Sequence[str], across: Sequence[str]) -> int:
    """Positive if the rows look like samples, negative if like features."""
    header = bool(SAMPLE_HEADER.fullmatch(corner)) - bool(FEATURE_HEADER.fullmatch(corner))
    features = _like_features(across) - _like_features(down)
    samples = _mostly(SAMPLE_NAME, down) - _mostly(SAMPLE_NAME, across)
    # Xena writes "sample" above a column of genes, and transposing can leave any corner behind.
    trusted = corner != "sample" and not (features and features == samples)
    return (header if trusted else 0) or features or header or samples


def _like_features(names: Sequence[str]) -> bool:
    """Genes and proteins have many stems, where a laboratory's samples are numbered."""
    some = [feature_name(name).partition(";")[0] for name in names[:: len(names) // 500 + 1]]
    if _mostly(DATABASE_NAME, some):
        return True
    stems = {re.sub(r"\d", "", name) for name in some}
    return _mostly(SYMBOL_OR_ACCESSION, some) and len(stems) >= 40


def _mostly(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    some = names[:: len(names) // 500 + 1]
    return sum(bool(pattern.fullmatch(name)) for name in some) > 0.8 * len(some)
