"""Reading matrices beside a bare pandas read, and MaxLFQ beside its equations in NumPy.

pandas only parses. oncofed also finds the layout and orientation, tidies names and checks values.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import oncofed
from benchmarks.harness import FULL, Row, command, python, scratch, seconds
from oncofed.data.maxlfq import maxlfq

FEATURES = 9102
TIDY = (
    "import sys, pandas as pd;"
    "pd.read_csv(sys.argv[1], index_col=0).astype('float32').to_parquet(sys.argv[2])"
)


def measure() -> Iterator[Row]:
    with scratch() as folder:
        yield from _matrices(folder)
        yield _one_protein_at_a_time()
        for runs in (50, 500, *([1500] if FULL else [])):
            rows = _write_report(folder / "report.tsv", runs)
            out = folder / f"{runs}.parquet"
            done = command("convert", folder / "report.tsv", "--out", out)
            yield Row(
                f"convert: DIA-NN report, {rows / 1e6:.0f} million rows, {runs} runs",
                done.seconds,
                target="60 s, 3 GB" if runs == 500 else "",
                megabytes=done.megabytes,
            )


def _matrices(folder: Path) -> Iterator[Row]:
    for samples, suffix in [(1, "csv"), (1, "parquet"), (1000, "csv"), (5000, "parquet")]:
        path = _write_matrix(folder / f"{samples}.{suffix}", samples)
        peer = getattr(pd, f"read_{suffix}")
        yield Row(
            f"API: read {samples:,} x {FEATURES:,}, {suffix}",
            seconds(partial(oncofed.convert, path), 2),
            peer=seconds(partial(peer, path), 2),
            peer_name=f"pandas.read_{suffix}",
        )
        if suffix == "csv":
            done = command("convert", path, "--out", folder / f"{samples}-ours.parquet")
            yield Row(
                f"convert: {samples:,} x {FEATURES:,}, CSV to Parquet",
                done.seconds,
                peer=python("-c", TIDY, path, folder / "peer.parquet").seconds,
                peer_name="a pandas script",
                megabytes=done.megabytes,
            )


def _write_matrix(path: Path, samples: int) -> Path:
    values = np.random.default_rng(0).normal(20, 2, (FEATURES, samples)).astype("f4")
    columns = {f"P{at:05}": pa.array(one, mask=one < 19) for at, one in enumerate(values)}
    table = pa.table({"sample_id": [f"sample-{at}" for at in range(samples)], **columns})
    if path.suffix == ".csv":
        csv.write_csv(table, path)
    else:
        table.to_pandas().to_parquet(path, index=False)
    return path


def _one_protein_at_a_time() -> Row:
    def equations(logs: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            ratios = np.nanmedian(logs[:, :, None] - logs[:, None, :], axis=0)
        np.fill_diagonal(ratios, np.nan)
        edges = ~np.isnan(ratios)
        weights = 1e-4 * np.maximum(1, edges.sum(1))
        target = np.nansum(ratios, 1, float) + weights * np.nanmax(logs, 0)
        return np.linalg.solve(np.diag(edges.sum(1) + weights) - edges, target)

    random = np.random.default_rng(0)
    proteins = [random.normal(20, 2, (count, 500)).astype("f4") for count in range(2, 21, 2)]
    for logs in proteins:
        logs[1:][random.random(logs[1:].shape) < 0.4] = np.nan
        np.testing.assert_allclose(maxlfq(logs), equations(logs), atol=1e-3)
    return Row(
        "MaxLFQ: ten proteins of 2 to 20 precursors, 500 runs",
        seconds(lambda: list(map(maxlfq, proteins))),
        peer=seconds(lambda: list(map(equations, proteins)), 1),
        peer_name="the equations in NumPy",
    )


def _write_report(path: Path, runs: int) -> int:
    """4,000 proteins with about 32,000 precursors, of which a run sees about 20,000."""
    random = np.random.default_rng(0)
    protein = np.repeat(np.arange(4000), random.lognormal(1.7, 0.95, 4000).astype(int).clip(1))
    level, chance = random.normal(15, 2, len(protein)), random.beta(1.7, 1, len(protein))
    groups = pa.array([f"P{at:05}" for at in protein])
    precursors = pa.array([f"PEPTIDEKLMNAAR{at}2" for at in range(len(protein))])
    rows = 0
    with path.open("wb") as file:
        for run in range(runs):
            seen = np.flatnonzero(random.random(len(protein)) < chance)
            logs = level[seen] + random.normal(0, 1, 4000)[protein[seen]]
            q = random.uniform(0, 0.005, len(seen)).astype("f4")
            columns = {
                "File.Name": pa.repeat(f"D:\\raw\\project\\run_{run}.raw", len(seen)),
                "Run": pa.repeat(f"run_{run}", len(seen)),
                **dict.fromkeys(("Protein.Group", "Protein.Ids", "Genes"), groups.take(seen)),
                **dict.fromkeys(("Precursor.Id", "Stripped.Sequence"), precursors.take(seen)),
                "Proteotypic": np.ones(len(seen), int),
                **dict.fromkeys(("Q.Value", "Global.Q.Value", "PG.Q.Value"), q),
                "Precursor.Normalised": (2 ** random.normal(logs, 0.3)).astype("f4"),
            }
            options = csv.WriteOptions(include_header=not run, delimiter="\t", quoting_style="none")
            csv.write_csv(pa.table(columns), file, options)
            rows += len(seen)
    return rows
