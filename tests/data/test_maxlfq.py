import warnings

import numpy as np
import pandas as pd
import pytest

from oncofed.data.maxlfq import maxlfq, quantify
from oncofed.data.reading import read_matrix

nan = np.nan


def from_the_equations(logs):
    logs = logs.astype(float)
    with warnings.catch_warnings(action="ignore"):
        ratios = np.nanmedian(logs[:, :, None] - logs[:, None, :], axis=0)
    np.fill_diagonal(ratios, nan)
    edges = ~np.isnan(ratios)
    weights = 1e-4 * np.maximum(1, edges.sum(1))
    system = np.diag(edges.sum(1) + weights) - edges
    return np.linalg.solve(system, np.nansum(ratios, 1) + weights * np.nanmax(logs, 0))


def test_a_case_worked_by_hand():
    rows = [(20, 21, 22, nan), (18, 19.5, nan, nan), (nan, 16, 17.5, nan), (nan, nan, nan, 15)]
    np.testing.assert_allclose(maxlfq(np.float32(rows)), [19.9167, 21, 22.0833, 15], atol=2e-4)


@pytest.mark.parametrize(
    ("precursors", "runs", "missing"),
    [
        *((count, 45, 0.4) for count in (2, 3, 4, 5, 6, 7, 11, 16, 17, 33)),
        (70, 5, 0.5),
        (6, 300, 0.3),
        (30, 220, 0.97),
    ],
)
def test_it_follows_the_equations(precursors, runs, missing):
    random = np.random.default_rng(precursors)
    logs = random.normal(20, 3, (precursors, runs)).astype("f4")
    gaps = random.random(logs.shape) < missing
    gaps[random.integers(precursors, size=runs), np.arange(runs)] = False
    logs[gaps] = nan
    np.testing.assert_allclose(maxlfq(logs), from_the_equations(logs), atol=1e-4)


def test_repeats_keep_their_maximum_and_unseen_runs_stay_missing():
    result = quantify(
        np.array([1, 0, 1]), np.array([5, 9, 5]), np.array([0, 1, 0]), np.float32([3, 7, 2]), (2, 2)
    )
    np.testing.assert_array_equal(result, [[nan, 3], [7, nan]])


@pytest.mark.parametrize(
    ("name", "options"),
    [("genes_proteotypic", {"level": "genes"}), ("protein_groups", {"proteotypic": False})],
)
def test_it_matches_the_diann_package(shared, name, options):
    folder = shared / "data" / "maxlfq_reference"
    expected = pd.read_csv(folder / f"diann_report.expected_{name}.tsv", sep="\t", index_col=0)
    expected = expected.rename(lambda group: ";".join(sorted(set(group.split(";")))))
    matrix = read_matrix(folder / "diann_report.tsv", **options)
    assert sorted(matrix.features) == sorted(expected.index)
    np.testing.assert_allclose(matrix.values.T, np.log2(expected.loc[matrix.features]), atol=1e-4)
