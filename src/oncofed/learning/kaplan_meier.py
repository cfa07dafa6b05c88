"""Survival curves and the log-rank test, from counts of events and censorings by interval."""

import numpy as np
from scipy.special import chdtrc

from oncofed.learning.assessment import Z_95
from oncofed.learning.histograms import merged_starts
from oncofed.records import Json, Numbers


@np.errstate(invalid="ignore", divide="ignore")
def curve(censored: Numbers, events: Numbers, interval: float, floor: int) -> list[Json]:
    """Points between which at least `floor` patients leave, and at which as many are still at risk.

    The band is Greenwood's, on the log-log scale.
    """
    leaving, exposed = censored + events, _exposed(censored, events)
    if leaving.sum() < floor:
        return []
    survival = np.r_[1, np.cumprod(1 - events / exposed)]
    variance = np.r_[0, np.cumsum(events / (exposed * (exposed - events)))]
    stretch = np.exp(Z_95 * np.nan_to_num(np.sqrt(variance) / -np.log(survival)))
    return [
        {
            "time": round(at * interval, 9),
            "at_risk": int(leaving[at:].sum()),
            "survival": float(survival[at]),
            "low": float(survival[at] ** stretch[at]),
            "high": float(survival[at] ** (1 / stretch[at])),
        }
        for at in merged_starts(leaving, floor)
    ]


def log_rank(censored: Numbers, events: Numbers) -> float | None:
    """The p-value for equal survival, from groups x intervals; None if nothing can be compared."""
    exposed = _exposed(censored, events)
    informative = exposed.sum(0) > 1
    exposed, events = exposed[:, informative], events[:, informative]
    everyone, all_events = exposed.sum(0), events.sum(0)
    shares = exposed / everyone
    weights = all_events * (everyone - all_events) / (everyone - 1)
    covariance = np.diag(shares @ weights) - shares * weights @ shares.T
    excess = events.sum(1) - shares @ all_events
    if not (freedom := np.linalg.matrix_rank(covariance, tol=1e-9)):
        return None
    return float(chdtrc(freedom, excess @ np.linalg.pinv(covariance, 1e-9) @ excess))


def _exposed(censored: Numbers, events: Numbers) -> Numbers:
    """Those at risk in each interval. As in a life table, one censored in it counts half."""
    at_start = (censored + events)[..., ::-1].cumsum(-1)[..., ::-1]
    return np.asarray(at_start - censored / 2)
