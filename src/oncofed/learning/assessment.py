"""Metrics with 95% intervals, from two kinds of sum: a tally, and the spread over patients.

The variance is the sum of each patient's squared influence, so several samples of one patient
count as one. No resample of patients is needed, and none could leak a score.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.learning.examples import Scored
from oncofed.learning.task import Metric, Task
from oncofed.records import Arrays, Json, Record

Z_95 = 1.959964


class Estimate(Record):
    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None
    """Why there is no value."""


class Assessment(Record):
    metrics: dict[str, Estimate]
    by_name: dict[str, dict[str, Estimate]] = {}
    """Metrics by class or by drug."""
    details: Json = {}
    examples: int = 0
    units: int = 0
    """Patients, or the compounds or pairs that were held out."""


def tally(task: Task, scored: Scored, bins: Arrays) -> Arrays:
    sizes = [len(scored.examples), scored.examples.unit_count()]
    return task.tally(scored, bins) | {"sizes": np.array(sizes)}


def spread(task: Task, scored: Scored, bins: Arrays, total: Arrays) -> Arrays:
    units = scored.examples.units
    return {
        name: _squared_by_unit(effects, units)
        for name, effects in task.influence(scored, bins, total).items()
    }


def assess(
    task: Task,
    tally_of: Callable[[Arrays], Arrays],
    spread_of: Callable[[Arrays, Arrays], Arrays],
) -> Assessment:
    """The two functions give `tally` and `spread`, summed over whoever holds the examples."""
    bins = task.bins(None, None) or {}
    total = tally_of(bins)
    while (finer := task.bins(bins, total)) is not None:
        bins, total = finer, tally_of(finer)
    return summarise(task, bins, total, spread_of(bins, total))


def assess_here(task: Task, scored: Scored) -> Assessment:
    return assess(
        task,
        lambda bins: tally(task, scored, bins),
        lambda bins, total: spread(task, scored, bins, total),
    )


def summarise(task: Task, bins: Arrays, total: Arrays, variances: Arrays) -> Assessment:
    metrics, by_name = {}, {}
    for name, metric in task.metrics(total).items():
        estimates = _estimates(metric, variances.get(name, np.array(0.0)))
        if metric.names is None:
            metrics[name] = estimates[0]
        else:
            by_name[name] = dict(zip(metric.names, estimates, strict=True))
    examples, units = total["sizes"].tolist()
    details = task.details(total, bins)
    return Assessment(
        metrics=metrics, by_name=by_name, details=details, examples=examples, units=units
    )


def wilson(share: Any, count: Any) -> tuple[Any, Any]:
    """The score interval of a proportion."""
    pull = Z_95**2 / count
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def proportion(hits: float, count: float) -> Estimate:
    value = hits / count if count else np.nan
    return _estimates(Metric(value, support=count), np.array(0.0))[0]


@np.errstate(invalid="ignore", divide="ignore")
def _estimates(metric: Metric, variance: NDArray[Any]) -> list[Estimate]:
    value = np.atleast_1d(np.asarray(metric.value, float))
    if metric.support is None:
        half = Z_95 * np.sqrt(variance)
        low, high = np.clip([value - half, value + half], *metric.bounds)
    else:
        # The count of independent trials that would have this variance.
        count = np.where(variance > 1e-13, value * (1 - value) / variance, metric.support)
        low, high = np.clip(wilson(value, count), 0, 1)
    return [
        Estimate(value=v, low=min(a, v), high=max(b, v))
        if np.isfinite([v, a, b]).all()
        else Estimate(value=None, note=f"not estimable: {metric.why_not}")
        for v, a, b in zip(value.tolist(), low.tolist(), high.tolist(), strict=True)
    ]


def _squared_by_unit(effects: Any, units: NDArray[Any]) -> NDArray[np.float64]:
    which, distinct = pd.factorize(units)
    if isinstance(effects, np.ndarray):
        columns = np.atleast_2d(np.where(np.isfinite(effects), effects, 0).T)
        squares = [np.square(np.bincount(which, column)).sum() for column in columns]
        return np.array(squares, float).reshape(effects.shape[1:])
    entries = effects.tocoo()
    shape = len(distinct), effects.shape[1]
    place = which[entries.row], entries.col
    totals = type(entries)((np.nan_to_num(entries.data), place), shape=shape).tocsr()
    return np.asarray(totals.multiply(totals).sum(0), float).ravel()
