"""Fit the rule by which `predict` abstains on unfamiliar tissue."""

import numpy as np
from scipy.special import bdtr

from oncofed.federation.interface import Federation
from oncofed.models.discriminant import Discriminant
from oncofed.models.trust import Familiarity
from oncofed.records import Array
from oncofed.site.operations.familiarity import (
    ClassMeans,
    ClassShapes,
    Scatter,
    Strangeness,
)
from oncofed.training.consortium import Consortium
from oncofed.training.discriminant import fit_discriminant

MOST_ABSTAINED, _CONFIDENCE = 0.05, 0.9
_HELD_OUT, _FEWEST_HELD_OUT, _MOST_AXES = 0.4, 10, 32
_EDGES = np.linspace(0, 12, 1201)


def held_out_steps(below: Array, everyone: Array, floor: int) -> Array | None:
    """For each class, how many of its folds set the threshold. None if they hold too few in all.

    `below` is classes x rising cuts, from zero: the patients in the folds up to each cut.
    """
    # Enough patients stay behind each class's mean, and behind its difference from the whole.
    allowed = (below >= floor) & (everyone - below >= floor)
    miss = np.where(allowed, abs(below / everyone.clip(1) - _HELD_OUT), np.inf)
    steps = miss.argmin(1)
    return steps if below[np.arange(len(below)), steps].sum() >= _FEWEST_HELD_OUT else None


def fit_familiarity(
    consortium: Consortium, classes: list[str], held_out: Array, scale: float | None
) -> Familiarity:
    """A class's patients whose place is under its entry in `held_out` set the threshold.

    With `scale`, the sites keep validation scores for those patients, which it calibrates.
    """
    federation, features = consortium.federation, len(consortium.preparation.features)
    sums = federation.sum(ClassMeans(held_out=held_out))

    def scatter_of(columns: Array, means: Array) -> Array:
        return federation.sum(Scatter(held_out=held_out, columns=columns, means=means))["scatter"]

    discriminant = fit_discriminant(
        sums["samples"], sums["sums"][:, :features], sums["squares"][:features], scatter_of
    )
    familiarity = _with_shapes(federation, discriminant, classes, held_out, sums["samples"])
    request = Strangeness(held_out=held_out, familiarity=familiarity, edges=_EDGES[:0], scale=scale)
    sums = federation.sum(request)
    usual = sums["sums"] / sums["histogram"].sum()
    variance = sums["squares"] / sums["histogram"].sum() - usual**2
    weights = (variance > 1e-8) / np.sqrt(variance.clip(1e-8))
    familiarity = familiarity.replace(usual=usual.astype("f4"), weights=weights.astype("f4"))
    histogram = federation.sum(request.replace(familiarity=familiarity, edges=_EDGES))["histogram"]
    return familiarity.replace(threshold=tolerance_limit(histogram, _EDGES))


def tolerance_limit(histogram: Array, edges: Array) -> float:
    """A score that at most 5% of new samples exceed, with 90% confidence (Wilks 1941)."""
    count = int(histogram.sum())
    allowed = int((bdtr(np.arange(count), count, MOST_ABSTAINED) <= 1 - _CONFIDENCE).sum()) - 1
    at = min(int(histogram.cumsum().searchsorted(count - max(allowed, 0))), len(edges) - 1)
    # Below 45 samples not even the largest score gives that confidence, so go beyond it.
    return float(edges[at]) + (0.5 if allowed < 0 else 0)


def _with_shapes(
    federation: Federation,
    discriminant: Discriminant,
    classes: list[str],
    held_out: Array,
    samples: Array,
) -> Familiarity:
    """Each class's own spread, drawn towards the common one as far as the class is small."""
    axes = np.linalg.svd(discriminant.means, full_matrices=False)[2]
    axes = np.ascontiguousarray(axes[: min(len(classes) - 1, _MOST_AXES)].T)
    precisions, cosines = np.zeros((1, 0, 0)), np.ones(1)
    if len(classes) > 1:
        sums = federation.sum(ClassShapes(held_out=held_out, discriminant=discriminant, axes=axes))
        common = sums["scatter"].sum(0) / samples.sum() + 1e-4 * np.eye(axes.shape[1])
        prior = 2 * (axes.shape[1] + 1)
        covariances = (sums["scatter"] + prior * common) / (samples + prior)[:, None, None]
        precisions = np.linalg.inv(covariances)
        cosines = (sums["cosines"] + 5 * sums["cosines"].sum() / samples.sum()) / (samples + 5)
    return Familiarity(
        discriminant=discriminant,
        classes=classes,
        axes=axes,
        precisions=precisions.astype(np.float32),
        usual_cosine=cosines.clip(0.05).astype(np.float32),
    )
