"""Fit the preprocessing from sums over training samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.names import distinct
from oncofed.errors import InputError
from oncofed.federation.interface import Federation
from oncofed.models.covariates import Covariate
from oncofed.models.preparation import Preparation
from oncofed.records import Arrays, Json, Record
from oncofed.site.operations.features import (
    Categories,
    CountFeatures,
    CovariateMoments,
    Levels,
    Moments,
)
from oncofed.study.schema import Study

_WINSORISE_AT, _CLIP_AT = 3.0, 5.0
_ANCHORS, _FEWEST_FOR_LEVELS = 1000, 200


class FeatureAccount(Record):
    """What became of the features, for the report."""

    offered: int
    kept: int
    by_site: dict[str, dict[str, int]]
    """Per site: `measured`, of the kept ones `lacking`, and `cost`: features left out that would
    have been kept had this site measured them."""
    normalised: bool = False
    samples: int = 0


def fit_preparation(
    federation: Federation, study: Study, names: Mapping[str, Json], sizes: Mapping[str, int]
) -> tuple[Preparation, FeatureAccount]:
    """`names` is each site's disclosure, and `sizes` its number of training patients."""
    _check_scales(names)
    offered = sorted({feature for site in names.values() for feature in site["features"]})
    platforms = distinct(platform for site in names.values() for platform in site["platforms"])
    platforms = platforms or [""]
    counts = federation.sum(CountFeatures(features=offered, platforms=platforms))
    samples = counts["samples"]
    # A value that fewer patients stand behind is never summed.
    usable = counts["patients"] >= study.policy.min_count
    observed = counts["observed"] * usable
    share_measured = counts["measured"].sum(0) / max(1, samples.sum())
    kept = (
        usable.any(0)
        & (share_measured >= study.features.min_measured)
        & (observed.sum(0) >= study.features.min_observed * counts["measured"].sum(0))
    )
    if offered and not kept.any():
        raise InputError(
            f"None of the {len(offered)} features is measured and observed widely enough. Check "
            "that the sites name features alike (`mapping` joins accessions and symbols), or "
            "lower features.min_measured and features.min_observed."
        )
    preparation = Preparation.unscaled([offered[at] for at in np.flatnonzero(kept)], platforms)
    if offered:
        counts = {"observed": observed[:, kept], "measured": counts["measured"][:, kept]}
        preparation = preparation.replace(gain=usable[:, kept].astype(np.float32))
        preparation = _fit_scaling(federation, study, preparation, counts | {"samples": samples})
    if study.covariates:
        covariates = _fit_covariates(federation, study, len(preparation.features))
        preparation = preparation.replace(covariates=covariates)
    account = FeatureAccount(
        offered=len(offered),
        kept=len(preparation.features),
        by_site=_costs(names, sizes, pd.Series(share_measured, offered), preparation, study),
        normalised=preparation.anchors is not None,
        samples=int(samples.sum()),
    )
    return preparation, account


def _check_scales(names: Mapping[str, Json]) -> None:
    first: dict[str, str] = {}
    for site, own in names.items():
        for platform in own["platforms"]:
            other = first.setdefault(platform, site)
            if own["looks_linear"] != names[other]["looks_linear"]:
                linear, logged = (site, other) if own["looks_linear"] else (other, site)
                raise InputError(
                    f"Site '{linear}' seems to hold linear intensities, and site '{logged}' log "
                    f"values. Declare scale = \"linear\" for '{linear}'."
                )


def _fit_scaling(
    federation: Federation, study: Study, raw: Preparation, counts: Arrays
) -> Preparation:
    settings, observed = study.features, counts["observed"]
    mean, deviation = _moments(federation, raw, observed)
    magnitude = [
        float(np.quantile(np.hypot(m, d)[n > 0], 0.9)) if n.any() else 0.0
        for m, d, n in zip(mean, deviation, observed, strict=True)
    ]
    anchors = np.sort(np.argsort(-observed.min(0), kind="stable")[:_ANCHORS])
    reference = np.where(observed > 0, mean, np.nan)[:, anchors].astype(np.float32)
    levelled = raw.replace(anchors=anchors, reference=reference)
    if settings.normalise == "median" or (
        settings.normalise == "auto"
        and len(raw.features) >= _FEWEST_FOR_LEVELS
        and _levels_dominate(federation, levelled, counts["samples"], deviation)
    ):
        raw = levelled
        mean, deviation = _moments(federation, raw, observed)
    spread, slopes = deviation, _detection_slopes(mean, counts)
    if settings.scaling == "robust":
        winsorised = _scaled(raw, mean, deviation).replace(clip=_WINSORISE_AT)
        shift, shrink = _moments(federation, winsorised, observed)
        mean, deviation = mean + shift * deviation, deviation * shrink
    if settings.scaling == "across-platforms" and len(raw.platforms) == 1:
        fitted = raw
    else:
        fitted = _scaled(raw, mean, deviation)
    if settings.missing == "detection-limit":
        # Where the log odds of detection rise with the value at slope b, undetected values lie
        # b times the variance below detected ones (Li and Smyth 2023).
        below = np.minimum(slopes[:, None] * deviation, 2) * deviation
        undetected = (mean - below - fitted.centre) * fitted.gain
        fitted = fitted.replace(undetected=undetected.astype(np.float32))
    kept = np.arange(len(raw.features))
    if settings.most_variable:
        kept = _most_variable(spread, settings.most_variable)
    return _narrowed(fitted, kept).replace(
        clip=_CLIP_AT if settings.scaling == "robust" else None,
        usual_values=(observed[:, kept].sum(1) / counts["samples"].clip(1)).tolist(),
        usual_magnitude=magnitude,
    )


def _moments(
    federation: Federation, preparation: Preparation, observed: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The mean and standard deviation of the values as `preparation` standardises them."""
    return _mean_and_deviation(federation.sum(Moments(preparation=preparation)), observed)


def _mean_and_deviation(sums: Arrays, count: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    mean = sums["sum"] / count.clip(1)
    variance = sums["squares"] / count.clip(1) - mean**2
    # A constant's variance is rounding error, which must not be scaled up into a signal.
    return mean, np.sqrt(np.where(variance > 1e-11 * mean**2, variance, 0))


def _scaled(raw: Preparation, mean: NDArray[Any], deviation: NDArray[Any]) -> Preparation:
    gain = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)
    return raw.replace(centre=mean.astype(np.float32), gain=gain.astype(np.float32))


def _levels_dominate(
    federation: Federation, levelled: Preparation, samples: NDArray[Any], deviation: NDArray[Any]
) -> bool:
    """Whether samples' overall levels, such as loading, are a quarter of a typical variance."""
    _, spread = _mean_and_deviation(federation.sum(Levels(preparation=levelled)), samples)
    typical = [np.median(row[row > 0]) if row.any() else np.inf for row in deviation]
    return bool((spread > 0.5 * np.array(typical)).any())


def _detection_slopes(mean: NDArray[Any], counts: Arrays) -> NDArray[Any]:
    """Per platform, how the log odds of detection rise with a feature's mean, if clearly."""
    slopes = np.zeros(len(mean))
    for at, (seen, measured) in enumerate(zip(counts["observed"], counts["measured"], strict=True)):
        some = (seen > 0) & (seen < measured)
        x, odds = mean[at, some], np.log(seen[some] / (measured - seen)[some])
        if some.sum() >= 30 and x.std() > 0 and odds.std() > 0 and np.corrcoef(x, odds)[0, 1] > 0.3:
            slopes[at] = np.polyfit(x, odds, 1)[0]
    return slopes


def _most_variable(deviation: NDArray[Any], count: int) -> NDArray[Any]:
    """By mean rank, since platforms' variances are not in one unit."""
    rank = pd.DataFrame(deviation.astype(np.float32)).rank(axis=1).mean().to_numpy()
    return np.sort(np.argsort(-rank, kind="stable")[:count])


def _narrowed(preparation: Preparation, kept: NDArray[Any]) -> Preparation:
    if len(kept) == len(preparation.features):
        return preparation
    narrowed = preparation.replace(
        features=[preparation.features[at] for at in kept],
        **{name: getattr(preparation, name)[:, kept] for name in ("centre", "gain", "undetected")},
    )
    if preparation.anchors is None:
        return narrowed
    # Levels are now measured on the remaining features, against their means after levelling.
    return narrowed.replace(anchors=np.arange(len(kept)), reference=narrowed.centre)


def _fit_covariates(federation: Federation, study: Study, features: int) -> list[Covariate]:
    disclosed = federation.disclose(Categories(test=False)).values()
    covariates = []
    for column in study.covariates:
        levels = distinct(level for site in disclosed for level in site[column]["levels"])
        if any(site[column]["numeric"] for site in disclosed):
            covariates.append(Covariate(column=column))
        elif levels:
            covariates += [Covariate(column=column, level=level) for level in levels]
        else:
            raise InputError(
                f"Covariate '{column}' holds neither numbers nor categories that "
                f"{study.policy.min_count} patients of a site share. Remove it from `covariates`."
            )
    patients = federation.sum(CovariateMoments(covariates=covariates, counts_only=True))["patients"]
    for covariate, count in zip(covariates, patients, strict=True):
        if count < study.policy.min_count:
            raise InputError(f"Covariate '{covariate.column}' is filled in for too few patients.")
    sums = federation.sum(CovariateMoments(covariates=covariates, counts_only=False))
    # Together they weigh as a sixteenth of the features, or the penalty would drown them.
    emphasis = 1 if study.training.local else max(1, features / 16 / len(covariates)) ** 0.5
    return [
        covariate.replace(centre=float(mean), scale=(float(deviation) or 1.0) / emphasis)
        for covariate, mean, deviation in zip(
            covariates, *_mean_and_deviation(sums, sums["count"]), strict=True
        )
    ]


def _costs(
    names: Mapping[str, Json],
    sizes: Mapping[str, int],
    share_measured: pd.Series,
    preparation: Preparation,
    study: Study,
) -> dict[str, dict[str, int]]:
    floor, kept, costs = study.features.min_measured, set(preparation.features), {}
    for site, own in names.items():
        if sizes.get(site):
            others = share_measured.drop(own["features"])
            with_site = others + sizes[site] / sum(sizes.values())
            costs[site] = {
                "measured": len(own["features"]),
                "lacking": len(kept.difference(own["features"])),
                "cost": int(((others < floor) & (with_site >= floor - 1e-9)).sum()),
            }
    return costs
