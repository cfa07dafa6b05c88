"""HFDL-fl's classes (Xu et al. 2023): imputation from neighbours, and waterfall thresholds."""

import numpy as np

from oncofed.records import Numbers

CLASSES = ["resistant", "intermediate", "sensitive"]
NEIGHBOURS = 100
_LINEAR, _FOLD, _SMALLEST_CLASS = 0.85, 1.2, 0.05


def impute(responses: Numbers, features: Numbers) -> Numbers:
    """Fill samples x drugs with the inverse-distance mean of each sample's nearest neighbours.

    A neighbour without a response is skipped, not replaced, and a gap stays if none has one.
    Unlike in the authors' method, one imputed value never feeds another, so order does not matter.
    """
    seen, present = ~np.isnan(responses), ~np.isnan(features)
    mean = np.nansum(features, 0) / present.sum(0).clip(1)
    centred = np.where(present, features - mean, 0).astype(np.float32)
    lengths, known = np.einsum("ij,ij->i", centred, centred), np.nan_to_num(responses)
    filled, gaps = responses.copy(), np.flatnonzero(~seen.all(1))
    count = min(NEIGHBOURS, len(responses) - 1)
    for rows in np.array_split(gaps, len(gaps) // 512 + 1):
        squared = lengths[rows, None] + lengths - 2 * centred[rows] @ centred.T
        weights = squared.clip(1e-12).astype(float) ** -0.5
        weights[np.arange(len(rows)), rows] = 0
        np.put_along_axis(weights, np.argsort(-weights, axis=1, kind="stable")[:, count:], 0, 1)
        with np.errstate(invalid="ignore"):
            filled[rows] = np.where(seen[rows], known[rows], weights @ known / (weights @ seen))
    return filled


def thresholds(resistance: Numbers) -> tuple[float, float]:
    """Sensitive lies below the first, resistant above the second. The values must not be equal."""
    ordered = np.sort(resistance)
    least, span = ordered[0], ordered[-1] - ordered[0]
    scaled = (ordered - least) / span
    if _is_linear(scaled):
        middle = np.median(scaled)
    else:
        middle = scaled[np.abs(scaled - np.linspace(0, 1, len(scaled))).argmax()]
    low, high = least + span * middle / _FOLD, least + span * middle * _FOLD
    if fewest := int(_SMALLEST_CLASS * len(ordered)):
        # Widened, at most, to halfway to the first value that stays out of the class.
        low = max(low, ordered[fewest - 1 : fewest + 1].mean())
        high = min(high, ordered[::-1][fewest - 1 : fewest + 1].mean())
    return float(min(low, high)), float(max(low, high))


def classes(resistance: Numbers, low: float, high: float) -> Numbers:
    """Positions in `CLASSES`."""
    return np.where(resistance > high, 0, np.where(resistance < low, 2, 1))


def _is_linear(ordered: Numbers) -> bool:
    """Whether the values rise evenly with their rank, far outliers aside."""
    first, third = np.quantile(ordered, [0.25, 0.75])
    reach = 3 * (third - first)
    usual = ordered[(first - reach <= ordered) & (ordered <= third + reach)]
    return bool(np.ptp(usual) and np.corrcoef(usual, np.arange(len(usual)))[0, 1] > _LINEAR)
