"""Metrics from a noisy tally, with intervals that cover the noise as well as the patients."""

import numpy as np

from oncofed.learning import class_metrics
from oncofed.learning.assessment import Z_95, Assessment, Estimate
from oncofed.records import Array, Arrays
from oncofed.site.operations.private import TALLY_PARTS

_DRAWS = 400


def assess_noisy(
    noisy: Arrays, deviation: float, classes: list[str], commonest: int
) -> tuple[Assessment, Assessment]:
    """The model's assessment and the majority class's."""
    factors = dict.fromkeys(noisy, TALLY_PARTS**0.5)
    factors["negative"] *= (len(classes) - 1) ** 0.5
    counts = {name: noisy[name].astype(float) * factor for name, factor in factors.items()}
    # The first draw is the tally itself; the others vary as it would, by noise and by sampling.
    random, draws = np.random.default_rng(0), {}
    for name, count in counts.items():
        spread = np.sqrt((deviation * factors[name]) ** 2 + count.clip(0))
        errors = spread * random.standard_normal((_DRAWS, *count.shape))
        errors[0] = 0
        draws[name] = count + errors
    sizes, total = draws["by_class"].sum(1), draws["overall"].sum(1)
    clear = sizes[0] > 4 * deviation * factors["by_class"]
    with_micro = {
        side: np.concatenate([draws[side], draws[side].sum(1, keepdims=True)], axis=1)
        for side in ("positive", "negative")
    }
    auroc = class_metrics.aurocs(with_micro)
    auroc, micro = np.where(clear, auroc[:, :-1], np.nan), auroc[:, -1]
    sensitivity = np.where(clear, draws["by_class"][:, 0] / sizes, np.nan)
    patients = max(0, round(total[0]))
    federated = Assessment(
        metrics={
            "accuracy": _estimate(draws["overall"][:, 0] / total),
            "balanced_accuracy": _estimate(class_metrics.mean_of_estimable(sensitivity)),
            "macro_auroc": _estimate(class_metrics.mean_of_estimable(auroc)),
            "micro_auroc": _estimate(micro),
        },
        by_name={
            metric: {name: _estimate(values[:, at]) for at, name in enumerate(classes)}
            for metric, values in {"sensitivity": sensitivity, "auroc": auroc}.items()
        },
        details={
            "confusion": counts["confusion"].clip(0).round().astype(int).tolist(),
            "roc": {},
            "micro_roc": None,
        },
        examples=patients,
        units=patients,
    )
    majority = {"accuracy": _estimate(sizes[:, commonest] / total)}
    return federated, Assessment(metrics=majority, examples=patients, units=patients)


def _estimate(draws: Array) -> Estimate:
    if not np.isfinite(draws).all():
        return Estimate(value=None, note="not estimable: too few test patients beside the noise")
    half = Z_95 * draws[1:].std()
    value, low, high = np.clip([draws[0], draws[0] - half, draws[0] + half], 0, 1)
    return Estimate(value=value, low=low, high=high)
