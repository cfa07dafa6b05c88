"""What became of the test patients whom a survival model calls low, intermediate or high risk."""

import numpy as np

from oncofed.learning import kaplan_meier
from oncofed.models.model import Model
from oncofed.models.trust import RISK_GROUPS
from oncofed.records import Json
from oncofed.site.operations.survival import FollowRiskGroups
from oncofed.training.consortium import Consortium


def analyse(consortium: Consortium, model: Model) -> Json | None:
    if model.trust is None or (cuts := model.trust.risk_cuts) is None:
        return None
    histogram = consortium.federation.sum(FollowRiskGroups(edges=np.array(cuts)))["histogram"]
    censored, events = histogram.swapaxes(1, 2)
    interval, floor = model.outcome.notes["interval"], consortium.study.policy.min_count
    curves = {
        group: kaplan_meier.curve(censored[at], events[at], interval, floor)
        for at, group in enumerate(RISK_GROUPS)
    }
    shown = np.array([bool(points) for points in curves.values()])
    return {
        "cuts": cuts,
        "interval": interval,
        "curves": curves,
        "log_rank_p": kaplan_meier.log_rank(censored[shown], events[shown])
        if shown.any()
        else None,
    }
