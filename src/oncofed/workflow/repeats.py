"""Means and intervals over a study repeated with new deals and splits."""

import numpy as np

from oncofed.learning.assessment import Assessment, Estimate
from oncofed.training.results import Metrics, Results


def summarise_repeats(runs: list[Results]) -> dict[str, Metrics]:
    models = [_models(run) for run in runs]
    return {
        name: {
            metric: mean_with_interval(
                [run[name].metrics[metric].value for run in models if name in run]
            )
            for metric in first.metrics
        }
        for name, first in models[0].items()
    }


def _models(results: Results) -> dict[str, Assessment]:
    local = {f"local.{site}": assessment for site, assessment in results.local.items()}
    return {"federated": results.federated, **results.baselines, **local}


def mean_with_interval(values: list[float | None]) -> Estimate:
    """Student's interval: it covers the luck of deals and seeds, not that of the patients."""
    from scipy.special import stdtrit

    known = np.array([value for value in values if value is not None])
    if len(known) < 2:
        return Estimate(value=None, note="not estimable: fewer than two repeats have a value")
    half = stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / np.sqrt(len(known))
    return Estimate(value=known.mean(), low=known.mean() - half, high=known.mean() + half)
