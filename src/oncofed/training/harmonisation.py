"""Batch correction from sums, and the refusal of corrections that a design cannot identify.

The correction is the least-squares fit of value = class + site to the pooled training samples,
as limma's `removeBatchEffect` makes it. Applying it needs a sample's site, never its label.
"""

from collections.abc import Mapping

import numpy as np

from oncofed.errors import InputError
from oncofed.federation.interface import Federation
from oncofed.models.model import Outcome
from oncofed.models.preparation import Preparation
from oncofed.site.operations.batches import (
    ClassContrasts,
    ClassesByPlatform,
    CountByClass,
    SiteEffect,
)
from oncofed.study.schema import Study


def check_platforms(federation: Federation, outcome: Outcome, platforms: list[str]) -> None:
    if outcome.task != "classification" or len(platforms) < 2:
        return
    samples = federation.sum(ClassesByPlatform(platforms=platforms))["samples"]
    for platform, counts in zip(platforms, samples, strict=True):
        if np.count_nonzero(counts) == 1:
            raise InputError(
                f"Platform '{platform}' holds one class only, "
                f"'{outcome.names['classes'][counts.argmax()]}'. Scaling it by itself would erase "
                "what sets that class apart. Add other classes on that platform, leave it out, or "
                "remove `platform` if its values are comparable with the others."
            )


def check_sites(classes: Mapping[str, set[str]]) -> None:
    """`classes` holds each training site's."""
    remedy = "Turn features.correct_sites off: per-sample normalisation still applies."
    for site, own in classes.items():
        if len(own) == 1:
            raise InputError(
                f"Site '{site}' holds one class only, '{min(own)}', so its effect cannot be told "
                f"from the class's, and removing it would erase the class. {remedy}"
            )
    first = next(iter(classes))
    linked = set(classes[first])
    for _ in classes:
        linked.update(*(own for own in classes.values() if own & linked))
    for site, own in classes.items():
        if not own & linked:
            raise InputError(
                f"No shared class links site '{site}' to site '{first}', so their effects cannot "
                f"be told from those of their classes. {remedy}"
            )


def correct_sites(federation: Federation, study: Study, fitted: Preparation) -> Preparation:
    unclipped = fitted.replace(clip=None)
    patients = federation.sum(CountByClass(preparation=unclipped))["patients"]
    usable = patients >= study.policy.min_count
    sums = federation.sum(ClassContrasts(preparation=unclipped, usable=usable))
    # Class effects are fixed only up to a constant, which centring the sites' effects removes.
    inverse = np.linalg.pinv(sums["left"].astype(float), rtol=1e-5, hermitian=True)
    class_effects = np.einsum("pcd,pd->cp", inverse, sums["right"])
    disclosed = federation.disclose(
        SiteEffect(preparation=unclipped, usable=usable, class_effects=class_effects)
    )
    effects = np.ma.masked_invalid(np.array([own["effect"] for own in disclosed.values()], float))
    centred = (effects - effects.mean(0)).filled(0).astype(np.float32)
    known = {site: row for site, row in zip(disclosed, centred, strict=True) if row.any()}
    return fitted.replace(site_effects=known)
