"""What a site's own samples look like: depth, outliers, duplicates and ProCanFDL's landscape.

Views that compare every pair of samples use an evenly spaced selection of a large cohort.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.replicates import correlations

OUTLYING = 5.0
"""Robust standard deviations."""
MIN_GROUP = 10
DUPLICATE_R = 0.98
ENRICHED_IN, ENRICHED_ELSEWHERE = 0.5, 0.35
PAIRED_SAMPLES = 800
MAPPED_SAMPLES = 3000
_FINGERPRINT_FEATURES = 256
_BAND = 1024


def depths(values: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(values.shape[1] - np.isnan(values).sum(axis=1))


def spaced(count: int, most: int) -> NDArray[np.int64]:
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)


def outliers(values: NDArray[Any], groups: NDArray[Any]) -> pd.DataFrame:
    """Rows that stand far from their group: `row`, `measure`, `value` and the `usual` value."""
    found = []
    for rows in pd.Series(groups).groupby(groups).indices.values():
        if len(rows) < MIN_GROUP:
            continue
        own = values[rows]
        depth, level = depths(own), _medians(own)
        own -= level[:, None]
        own -= _medians(own.T)
        distance = _medians(np.abs(own, out=own))
        # Each measure, the side on which it is suspect, and the least spread that counts.
        for measure, scores, side, floor in (
            ("features with a value", depth, np.negative, 0.03 * np.median(depth)),
            ("median value", level, np.abs, 0.25 * np.median(distance)),
            ("distance from the typical profile", distance, np.positive, 0.2 * np.median(distance)),
        ):
            usual = np.median(scores)
            spread = max(1.4826 * np.median(np.abs(scores - usual)), floor, 1e-6)
            far = np.flatnonzero(side(scores - usual) > OUTLYING * spread)
            found += [(rows[at], measure, float(scores[at]), float(usual)) for at in far]
    return pd.DataFrame(found, columns=["row", "measure", "value", "usual"])


def _medians(values: NDArray[Any]) -> NDArray[Any]:
    """Of each row, ignoring NaN. Sorting is several times faster than np.nanmedian."""
    medians = []
    for start in range(0, len(values), _BAND):
        ranked = np.sort(np.ascontiguousarray(values[start : start + _BAND]), axis=1)
        counts, rows = depths(ranked), np.arange(len(ranked))
        medians.append((ranked[rows, (counts - 1) // 2] + ranked[rows, counts // 2]) / 2)
    return np.concatenate(medians)


def duplicates(values: NDArray[Any]) -> pd.DataFrame:
    """Each `row` that repeats an `earlier` one: `identical`, or nearly so with correlation `r`.

    Features are centred first, since any two proteomes correlate well without that.
    """
    found: dict[int, tuple[int, float, bool]] = {}
    first: dict[int, int] = {}
    for row, sample in enumerate(values):
        earlier = first.setdefault(hash(sample.tobytes()), row)
        # With a handful of measurements, two patients can agree by chance.
        if earlier != row and len(np.unique(sample)) > MIN_GROUP:
            found[row] = earlier, 1.0, True
    prints = _standardised(values, _FINGERPRINT_FEATURES)
    if len(prints) >= MIN_GROUP and prints.shape[1] >= 3 * MIN_GROUP:
        prints -= prints.mean(axis=1, keepdims=True)
        prints /= np.maximum(np.linalg.norm(prints, axis=1, keepdims=True), 1e-12)
        for start in range(0, len(prints), _BAND):
            r = prints[start : start + _BAND] @ prints[: start + _BAND].T
            r[:, start:] = np.tril(r[:, start:], -1)
            for at in np.flatnonzero(r.max(axis=1) > DUPLICATE_R):
                found.setdefault(start + int(at), (int(r[at].argmax()), float(r[at].max()), False))
    rows = [(row, *pair) for row, pair in sorted(found.items())]
    return pd.DataFrame(rows, columns=["row", "earlier", "r", "identical"])


def _standardised(values: NDArray[Any], most: int) -> NDArray[np.float32]:
    """Z-scores of up to `most` of the most complete features, with the mean where missing."""
    counts = depths(values.T)
    enough = np.sort(counts)[-most:][0]
    complete = np.flatnonzero(counts >= max(1, enough))
    some = values[:, complete[spaced(len(complete), most)]]
    scores = (some - np.nanmean(some, axis=0)) / np.maximum(np.nanstd(some, axis=0), 1e-6)
    # A heavy tail would make any two samples that share it look alike.
    return np.asarray(np.nan_to_num(scores).clip(-4, 4), np.float32)


def within_groups(
    values: NDArray[Any], groupings: Mapping[str, NDArray[Any]]
) -> dict[str, NDArray[np.float64]]:
    """Correlations of the pairs that share each grouping's value; of all under the empty name."""
    rows = spaced(len(values), PAIRED_SAMPLES)
    first, second = np.triu_indices(len(rows), 1)
    r = correlations(values[rows], values[rows])[first, second]
    found = {}
    for name, labels in groupings.items():
        codes = pd.factorize(labels[rows])[0]
        found[name] = r[(codes[first] == codes[second]) & (codes[first] >= 0)]
    return found | {"": r}


def components(values: NDArray[Any], count: int) -> NDArray[np.float64]:
    """The samples' leading principal components."""
    from sklearn.utils.extmath import randomized_svd

    scores = _standardised(values, 2000)
    # A sample's overall level says how much was loaded, not what it is.
    scores -= scores.mean(axis=1, keepdims=True)
    left, sizes, _ = randomized_svd(scores, min(count, *scores.shape), random_state=0)
    return np.asarray(left * sizes, np.float64)


def enriched(values: NDArray[Any], types: NDArray[Any]) -> pd.DataFrame:
    """Features seen in at least half of one type and at most 35% of every other.

    Only types with ten samples take part. Columns: `type`, `feature` (a position), and the shares
    `inside` and at most `elsewhere`.
    """
    members = pd.Series(types).groupby(types).indices
    members = {name: rows for name, rows in members.items() if len(rows) >= MIN_GROUP}
    if len(members) < 2:
        return pd.DataFrame(columns=["type", "feature", "inside", "elsewhere"])
    shares = np.array([depths(values[rows].T) / len(rows) for rows in members.values()])
    elsewhere, inside = np.sort(shares, axis=0)[-2:]
    found = np.flatnonzero((inside >= ENRICHED_IN) & (elsewhere <= ENRICHED_ELSEWHERE))
    table = {
        "type": np.array(list(members), object)[shares.argmax(axis=0)[found]],
        "feature": found,
        "inside": inside[found],
        "elsewhere": elsewhere[found],
    }
    return pd.DataFrame(table).sort_values(["type", "inside"], ascending=[True, False])
