"""A model of the outcome that sees only which values are missing."""

from dataclasses import dataclass

import numpy as np

from oncofed.records import Array, Arrays
from oncofed.site.operations.confounding import CountDetected, DetectionScatter, ScoreMissingness
from oncofed.training.consortium import Consortium
from oncofed.training.discriminant import fit_discriminant

# Standard deviations by which a class's values rise with its rate of detection. At a detection
# limit it is about 1 or more; where whole panels differ it is about 0.
_DETECTION_LIMIT_SLOPE = 0.4


@dataclass(frozen=True)
class Missingness:
    scores: Arrays
    """The sums of `ScoreMissingness`, over the test samples."""
    follows_abundance: bool
    """Whether values go missing where they are low, which biology would also cause."""


def anything_missing(consortium: Consortium) -> bool:
    preparation = consortium.preparation
    return any(usual < len(preparation.features) for usual in preparation.usual_values)


def try_missingness(consortium: Consortium, classes: int, bins: Arrays) -> Missingness:
    """Each class must have as many patients as the policy asks."""
    federation, sums = consortium.federation, {}
    counts = federation.sum(CountDetected(classes=classes))
    samples, detected = counts["samples"], counts["detected"]

    def scatter_of(columns: Array, rates: Array) -> Array:
        usual = (detected[:, columns] * rates).sum(0) / detected[:, columns].sum(0).clip(1)
        sums.update(federation.sum(DetectionScatter(columns=columns, rates=rates, usual=usual)))
        return sums["scatter"]

    discriminant = fit_discriminant(samples, detected, detected.sum(0), scatter_of)
    request = ScoreMissingness(discriminant=discriminant, log_priors=np.log(samples), bins=bins)
    follows = sums["excess x value"] > _DETECTION_LIMIT_SLOPE * sums["excess squared"]
    return Missingness(federation.sum(request), bool(follows))
