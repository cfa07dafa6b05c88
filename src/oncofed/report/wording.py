"""How metrics, models and numbers are put into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import pandas as pd

from oncofed.learning.assessment import Estimate


@dataclass(frozen=True)
class Measure:
    name: str
    """As it is written inside a sentence."""
    meaning: str = ""
    lower_is_better: bool = False

    @property
    def title(self) -> str:
        return capital(self.name)

    def gain(self, new: float, old: float) -> float:
        return old - new if self.lower_is_better else new - old


_MEASURES = {
    "accuracy": Measure("accuracy", "the share of test samples that were given the right class"),
    "balanced_accuracy": Measure(
        "balanced accuracy", "the mean of the classes' sensitivities, so rare classes count equally"
    ),
    "macro_auroc": Measure(
        "macro AUROC",
        "how well each class is ranked above the rest, averaged; 0.5 is chance and 1 is perfect",
    ),
    "micro_auroc": Measure("micro AUROC", "the same ranking, over all classes' scores together"),
    "auroc": Measure("AUROC"),
    "nrmse": Measure(
        "NRMSE",
        "the error, relative to that of always predicting the mean response; lower is better",
        lower_is_better=True,
    ),
    "nrmse_per_drug": Measure(
        "NRMSE per drug",
        "the same error within a drug, averaged; 1 is no better than the drug's mean",
        lower_is_better=True,
    ),
    "rmse": Measure("RMSE", "the typical error, in the response's units", lower_is_better=True),
    "mae": Measure("MAE", "the mean error, in the response's units", lower_is_better=True),
    "pearson": Measure("Pearson r", "the correlation of predicted and measured responses"),
    "pearson_per_drug": Measure(
        "Pearson r per drug",
        "the correlation of predicted and measured responses within a drug, averaged; 0 is chance",
    ),
    "c_index_within_sites": Measure(
        "C-index within sites", "the same, comparing only patients of one site with each other"
    ),
    "c_index": Measure(
        "C-index",
        "how often, of two patients, the one at higher predicted risk has the event first; "
        "0.5 is chance",
    ),
}
_MODELS = {
    "federated": "Federated",
    "pooled": "All data pooled",
    "majority": "Always the commonest class",
    "constant": "The same risk for everyone",
    "drug_mean": "Each drug's mean",
    "warm_start": "Warm start",
}


class Signed(float):
    """A difference, which is shown with its sign."""


def measure(metric: str) -> Measure:
    return _MEASURES.get(metric) or Measure(metric.replace("_", " "))


def model_name(key: str) -> str:
    """Of a key of `Results.baselines` or `Results.repeats`."""
    if key.startswith("local."):
        return f"{key.removeprefix('local.')} alone"
    return _MODELS.get(key) or capital(key.replace("_", " "))


def compare(metric: str, new: Estimate | None, old: Estimate | None) -> str | None:
    """`better` or `worse` only if the two intervals are apart; None if either is unknown."""
    if not new or not old or new.low is None or old.low is None:
        return None
    assert new.high is not None and old.high is not None
    if new.low <= old.high and old.low <= new.high:
        return "unclear"
    return "better" if measure(metric).gain(new.low, old.low) > 0 else "worse"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def shown(value: object) -> str:
    """A cell's text. Floats have three decimals; give a string for any other form."""
    if isinstance(value, Estimate):
        if value.value is None:
            return "not estimable"
        return (
            f"{shown(value.value)} ({interval(value)})" if interval(value) else shown(value.value)
        )
    if value is None or value is pd.NA or value != value:
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Signed):
        return f"{value:+.3f}" if abs(value) >= 5e-4 else "0.000"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        size = abs(float(value))
        return f"{value:.1e}" if 0 < size < 5e-4 else f"{value:,.{3 if size < 100 else 0}f}"
    return str(value)


def setting(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else shown(value)


def interval(estimate: Estimate) -> str:
    known = estimate.low is not None and estimate.high is not None
    return f"{shown(estimate.low)} to {shown(estimate.high)}" if known else ""


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """`A, B and C`, or `A, B and 7 others`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
