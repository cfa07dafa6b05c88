"""Metrics of classes, from a confusion matrix and histograms of scores.

Every array starts with a group: one in subtyping, one a drug in drug sensitivity. A group has a
histogram for each class against the rest, and a last one of all together, for the micro average.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from oncofed.models.tensors import array
from oncofed.records import Arrays, Numbers

_FIRST_EDGES = np.sinh(np.linspace(-4.5, 4.5, 255))  # in log odds, densest around even odds
_PARTS = 64
_TOLERANCE = 1e-4


def log_odds(outputs: Tensor) -> Numbers:
    """Classes x examples. Ordered as probabilities are, but distinct where those round to 1."""
    scores = np.array(array(outputs).T, float, order="C")
    top = array(outputs).argmax(1), np.arange(len(outputs))
    scores -= scores[top]
    scores[top] = -np.inf
    weights = np.exp(scores)
    others = weights.sum(0)
    scores -= np.log(np.subtract(1 + others, weights, out=weights), out=weights)
    scores[top] = -np.log(others.clip(1e-300))
    return scores


def finer_bins(
    groups: int, classes: int, bins: Arrays | None, tally: Arrays | None
) -> Arrays | None:
    """Scores that share a bin count as ties, so split the bins that mix a class with the rest."""
    if bins is None or tally is None:
        return {"edges": np.tile(_FIRST_EDGES, (groups, classes + 1, 1)), "depth": np.array(0)}
    edges, ties = bins["edges"], tally["positive"] * tally["negative"]
    pairs = tally["positive"].sum(-1) * tally["negative"].sum(-1)
    ties = ties[..., 1:-1]  # the outermost bins have no width to split
    if bins["depth"] == 2 or (ties.sum(-1) <= 2 * _TOLERANCE * pairs).all():
        return None
    most = np.clip(800 // ties[..., 0].size, 2, 32)
    worst = np.argsort(-ties, axis=-1, kind="stable")[..., : min(most, (ties > 0).sum(-1).max())]
    low, high = np.take_along_axis(edges, worst, -1), np.take_along_axis(edges, worst + 1, -1)
    added = low[..., None] + (high - low)[..., None] * np.arange(1, _PARTS) / _PARTS
    edges = np.concatenate([edges, added.reshape(*edges.shape[:2], -1)], axis=-1)
    return {"edges": np.sort(edges, axis=-1), "depth": bins["depth"] + 1}


def tally(outputs: Tensor, truth: Numbers, group: Numbers, edges: Numbers) -> Arrays:
    groups, classes, scores = len(edges), outputs.shape[1], log_odds(outputs)
    confusion = np.zeros((groups, classes, classes), np.int64)
    np.add.at(confusion, (group, truth, array(outputs).argmax(1)), 1)
    positive, everyone = np.zeros((2, *edges.shape[:2], edges.shape[2] + 1), np.int64)
    for histogram, own, is_class in _histograms(truth, group, classes):
        everyone[histogram] = _counts(np.sort(scores[own], None), edges[histogram])
        positive[histogram] = _counts(np.sort(scores[own][is_class]), edges[histogram])
    return {"confusion": confusion, "positive": positive, "negative": everyone - positive}


@np.errstate(invalid="ignore", divide="ignore")
def values(tally: Arrays) -> Arrays:
    """By group; `sensitivity` and `auroc` also by class. Averages skip absent classes."""
    confusion = tally["confusion"]
    correct = np.einsum("gcc->gc", confusion)
    sensitivity = correct / confusion.sum(2)
    auroc = aurocs(tally)
    return {
        "accuracy": correct.sum(1) / confusion.sum((1, 2)),
        "balanced_accuracy": mean_of_estimable(sensitivity),
        "macro_auroc": mean_of_estimable(auroc[:, :-1]),
        "micro_auroc": auroc[:, -1],
        "sensitivity": sensitivity,
        "auroc": auroc[:, :-1],
    }


@np.errstate(invalid="ignore", divide="ignore")
def influence(
    outputs: Tensor, truth: Numbers, group: Numbers, edges: Numbers, tally: Arrays
) -> Arrays:
    """Each example's effect on its own group's `values`; for AUROC as in DeLong (1988)."""
    value, counts = values(tally), tally["confusion"].sum(2)
    correct, classes = array(outputs).argmax(1) == truth, outputs.shape[1]
    auroc = aurocs(tally)[..., None]
    positives, negatives = (tally[side].sum(-1, keepdims=True) for side in ("positive", "negative"))
    as_positive = (_below(tally["negative"]) / negatives - auroc) / positives
    as_negative = (1 - _below(tally["positive"]) / positives - auroc) / negatives
    effects, scores = np.nan_to_num(np.stack([as_negative, as_positive], -2)), log_odds(outputs)
    own, micro = np.empty((2, *scores.shape))
    for histogram, part, is_class in _histograms(truth, group, classes):
        cells = _bins(scores[part], edges[histogram]) + is_class * effects.shape[-1]
        (micro if histogram[1] == classes else own)[part] = effects[histogram].take(cells)
    sensitivity = (correct - value["sensitivity"][group, truth]) / counts[group, truth]
    return {
        "accuracy": (correct - value["accuracy"][group]) / counts.sum(1)[group],
        "balanced_accuracy": sensitivity / (counts > 0).sum(1)[group],
        "macro_auroc": own.sum(0) / np.isfinite(value["auroc"]).sum(1).clip(1)[group],
        "micro_auroc": micro.sum(0),
        "sensitivity": (truth[:, None] == np.arange(classes)) * sensitivity[:, None],
        "auroc": own.T,
    }


def roc_curve(positive: Numbers, negative: Numbers) -> dict[str, list[float]] | None:
    """The corners of one histogram's curve."""
    if not positive.any() or not negative.any():
        return None
    used = (positive + negative)[::-1] > 0
    steps = np.stack([negative[::-1][used], positive[::-1][used]])
    turns = np.append((np.diff(steps > 0, axis=1).any(0)) | (steps[:, 1:] > 0).all(0), True)
    points = np.pad(steps.cumsum(1)[:, turns], ((0, 0), (1, 0))) / steps.sum(1, keepdims=True)
    false, true = points.round(5).tolist()
    return {"false_positive_rate": false, "true_positive_rate": true}


@np.errstate(invalid="ignore")
def mean_of_estimable(numbers: Numbers) -> Numbers:
    return np.asarray(np.nansum(numbers, -1) / np.isfinite(numbers).sum(-1))


def _histograms(
    truth: Numbers, group: Numbers, classes: int
) -> Iterator[tuple[tuple[int, int], Any, Numbers]]:
    """Each histogram's place, the index of its part of `log_odds`, and which of those are true."""
    present = np.flatnonzero(np.bincount(group))
    for one in present.tolist():
        rows = slice(None) if len(present) == 1 else np.flatnonzero(group == one)
        is_class = truth[rows] == np.arange(classes)[:, None]
        for c in range(classes):
            yield (one, c), (c, rows), is_class[c]
        yield (one, classes), (slice(None), rows), is_class


def _counts(ordered: Numbers, edges: Numbers) -> Numbers:
    """Sorting scores and looking up edges is several times quicker than the reverse."""
    bounds = np.concatenate([[0], ordered.searchsorted(edges, "right"), [len(ordered)]])
    return np.asarray(bounds[1:] - bounds[:-1])


def _bins(scores: Numbers, edges: Numbers) -> Numbers:
    order, bins = scores.argsort(None), np.empty(scores.size, np.int64)
    bins[order] = np.arange(len(edges) + 1).repeat(_counts(scores.take(order), edges))
    return bins.reshape(scores.shape)


def _below(histogram: Numbers) -> Numbers:
    """How many scores lie below each bin's, ties counting half."""
    return np.asarray(histogram.cumsum(-1) - histogram / 2)


@np.errstate(invalid="ignore", divide="ignore")
def aurocs(tally: Arrays) -> Numbers:
    positive, negative = tally["positive"], tally["negative"]
    return np.asarray((positive * _below(negative)).sum(-1) / (positive.sum(-1) * negative.sum(-1)))
