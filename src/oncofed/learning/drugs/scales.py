"""Screens measure response on scales of their own. Networks answer in one common unit.

In that unit higher means more sensitive, and the training responses have mean 0 and variance 1.
A drug that several scales measure has the same mean and spread in all of them.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.names import column_key
from oncofed.errors import InputError
from oncofed.records import Arrays, Json, Numbers


def agree_scales(offered: list[Json]) -> list[Json]:
    """The distinct `metric` and `sensitive`, each with the `platforms` that were screened so."""
    scales: dict[tuple[bool, str], Json] = {}
    for one in sorted(offered, key=lambda one: one["metric"]):
        scale = scales.setdefault(_key(one["metric"]), one | {"platforms": []})
        if scale["sensitive"] != one["sensitive"]:
            raise InputError(
                f"Sites disagree on whether a low or a high '{one['metric']}' means sensitive. "
                "Correct `response` or, if these are two scales, give each its own `metric`."
            )
        scale["platforms"] = sorted({*scale["platforms"], *one["platforms"]})
    return list(scales.values())


def scale_positions(metrics: pd.Series, scales: list[Json]) -> NDArray[np.int64]:
    """Each response's scale, or -1 if no site trains on it."""
    known = {_key(scale["metric"]): position for position, scale in enumerate(scales)}
    which, names = pd.factorize(metrics)
    return np.asarray(np.array([known.get(_key(name), -1) for name in names], np.int64)[which])


def fit_units(count: Numbers, total: Numbers, squares: Numbers, scales: list[Json]) -> Arrays:
    """From sums by scale and drug: response = `mean` + `slope` x (common unit - `level`).

    `width` is a drug's deviation in the common unit. The last column serves unlisted compounds.
    """
    sums = np.stack([count, total, squares])
    sums[..., -1] = sums.sum(-1)
    count, mean = sums[0], sums[1] / sums[0].clip(1)
    variance = sums[2] / count.clip(1) - mean**2
    deviation = np.sqrt(np.where(variance > 1e-12 * mean**2, variance, 0))
    for scale, spread in zip(scales, deviation[:, -1], strict=True):
        if not spread:
            raise InputError(
                f"The training responses in '{scale['metric']}' are all equal, or too few. Check "
                "`responses` and `response`."
            )
    sign = np.array([[1 if scale["sensitive"] == "high" else -1] for scale in scales])
    share = count / count.sum(0)
    level = (share * sign * (mean - mean[:, -1:]) / deviation[:, -1:]).sum(0)
    width = (share * deviation / deviation[:, -1:]).sum(0)
    slope = np.where(deviation > 0, deviation / width.clip(1e-30), deviation[:, -1:])
    return {"count": count, "mean": mean, "slope": sign * slope, "level": level, "width": width}


def deviations(units: Arrays) -> Numbers:
    """Scales x drugs, in each scale's own unit."""
    return np.asarray(np.abs(units["slope"]) * units["width"])


def to_common(units: Arrays, values: Numbers, scale: Numbers, drug: Numbers) -> Numbers:
    shift = (values - units["mean"][scale, drug]) / units["slope"][scale, drug]
    return np.asarray(units["level"][drug] + shift)


def from_common(units: Arrays, values: Numbers, scale: Numbers, drug: Numbers) -> Numbers:
    shift = units["slope"][scale, drug] * (values - units["level"][drug])
    return np.asarray(units["mean"][scale, drug] + shift)


def _key(metric: str) -> tuple[bool, str]:
    """-log10 GI50 is not log10 GI50."""
    return metric.lstrip().startswith(("-", "\N{MINUS SIGN}")), column_key(metric)
