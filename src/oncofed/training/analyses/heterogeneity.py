"""Whether the sites differ more than a random partition would: in measurements, outcomes, drugs."""

from oncofed.learning.heterogeneity import compare
from oncofed.models.model import Model
from oncofed.records import Arrays, Json
from oncofed.site.operations.heterogeneity import MOST_DIRECTIONS, SiteDifferences
from oncofed.training.consortium import Consortium

LEVEL = 0.01
"""The chance of finding a difference, in any aspect, between sites that were dealt at random."""


def analyse(consortium: Consortium, model: Model) -> Json | None:
    federation, study = consortium.federation, consortium.study
    # Far fewer directions than samples, so that their scatter cannot give a sample away.
    directions = min(MOST_DIRECTIONS, consortium.samples // 5)
    if len(federation.sites) < 2 or not directions or not SiteDifferences.permitted(study):
        return None
    request = SiteDifferences(directions=directions)
    totals = _by_aspect(federation.sum(request))
    centres = {aspect: sums["sum"] / sums["count"] for aspect, sums in totals.items()}
    spreads = _by_aspect(federation.sum(request.replace(centres=centres)))
    found = {
        aspect: difference
        for aspect, sums in totals.items()
        if (difference := compare(sums | spreads[aspect]))
    }
    return {
        aspect: difference.model_dump() | {"differ": difference.p_value < LEVEL / len(found)}
        for aspect, difference in found.items()
    } or None


def _by_aspect(sums: Arrays) -> dict[str, Arrays]:
    aspects: dict[str, Arrays] = {}
    for key, value in sums.items():
        aspect, name = key.split("/")
        aspects.setdefault(aspect, {})[name] = value
    return aspects
