"""Time to an event, by a Cox model (1972) that is stratified by site.

Risk sets never cross sites, so no patient's time has to leave one. Scoring uses coarse intervals.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from oncofed.data.cohort import Cohort
from oncofed.data.follow_up import follow_up
from oncofed.data.keys import keys_of
from oncofed.errors import InputError
from oncofed.learning import concordance
from oncofed.learning.examples import Examples, Scored
from oncofed.learning.histograms import quantiles, signed_edges
from oncofed.learning.task import Metric, Objective, Prepare, Task, sample_examples
from oncofed.models.inputs import Inputs
from oncofed.models.model import Model, Outcome
from oncofed.models.network import Network
from oncofed.models.tensors import array
from oncofed.records import Arrays
from oncofed.study.schema import Study

INTERVALS = 64
"""Of equal length, but for the last, which has no end."""
_INTERVALS_TO_MEAN_EVENT = 8
_RISK_BINS = 256
_OTHER_UNIT = 10  # months are a thirtieth of days, and years a twelfth of months


class Survival(Task):
    """Targets are rows of (time, event). The output is the log of the relative hazard."""

    headline = "c_index"
    naive_name = "constant"
    surveys = 2

    @property
    def width(self) -> int:
        return 1

    @property
    def interval(self) -> float:
        """The length of a coarse interval, in the sheet's unit."""
        return float(self.outcome.notes["interval"])

    @property
    def usual_time(self) -> float:
        """Roughly the mean time to an event."""
        return self.interval * _INTERVALS_TO_MEAN_EVENT

    def survey(self, cohort: Cohort, study: Study, step: int) -> Arrays:
        """Events are counted first, so that a sum of times never stands for only a few."""
        times, events = _follow_up(cohort, study).T
        seen = ~cohort.test & (events == 1)
        if step == 0:
            return {"patients": np.array(len(np.unique(keys_of(cohort.patients[seen]))))}
        return {"events": np.array(seen.sum()), "time": np.array(times[seen].sum())}

    def settle(self, sums: Arrays, study: Study, step: int) -> Outcome:
        if step == 0:
            if sums["patients"] < study.policy.min_count:
                raise InputError(
                    f"Fewer than {study.policy.min_count} training patients have an event in "
                    f"column '{study.event}'. Check `event`, or add samples."
                )
            return self.outcome.replace(notes={"fewest events": study.policy.min_count})
        interval = float(f"{sums['time'] / sums['events'] / _INTERVALS_TO_MEAN_EVENT:.1g}")
        if not interval:
            raise InputError(f"Every event in column '{study.time}' is at time 0. Check `time`.")
        return self.outcome.replace(notes=self.outcome.notes | {"interval": interval})

    def training_weights(self, cohort: Cohort) -> NDArray[np.float64]:
        return np.asarray(~cohort.test, float)

    def examples(self, cohort: Cohort, study: Study, prepare: Prepare, test: bool) -> Examples:
        targets = _follow_up(cohort, study)
        self._check_unit(targets[targets[:, 1] == 1, 0], study)
        return sample_examples(cohort, study, prepare, cohort.test == test, targets)

    def _check_unit(self, event_times: NDArray[Any], study: Study) -> None:
        usual = self.usual_time
        if (
            len(event_times) >= 10
            and not 1 / _OTHER_UNIT < event_times.mean() / usual < _OTHER_UNIT
        ):
            raise InputError(
                f"Events in column '{study.time}' come after {event_times.mean():.3g} on average, "
                f"and across the sites after about {usual:.3g}. Use one unit of time everywhere."
            )

    def loss(
        self, outputs: Tensor, examples: Examples, included: Tensor, objective: Objective
    ) -> Tensor:
        """The negative log partial likelihood, with Breslow's treatment of ties."""
        latest_first, order = (-examples.targets[:, 0]).sort()
        last_tied = torch.searchsorted(latest_first, latest_first, right=True) - 1
        risk, included = outputs[:, order, 0].double(), included[:, order]
        # Not minus infinity, whose gradient is undefined.
        at_risk = risk.masked_fill(~included, -1e4).logcumsumexp(1)[:, last_tied]
        return ((at_risk - risk) * (included * examples.targets[order, 1])).sum(1).float()

    def strata(self, examples: Examples) -> tuple[NDArray[Any], int]:
        return array(examples.targets[:, 1]).astype(np.int64), 2

    def naive(self, inputs: int) -> Network:
        shape = {"inputs": inputs, "outputs": 1, "linear": False}
        return Network(kind="shallow", shape=shape, weights={"bias": np.zeros((1, 1, 1), "f4")})

    def bins(self, previous: Arrays | None, tally: Arrays | None) -> Arrays | None:
        """A first look at where the risks lie, and then bins of equal counts."""
        if previous is None or tally is None:
            return {"edges": signed_edges(_RISK_BINS - 1)}
        if "even" in previous:
            return None
        shares = np.arange(1, _RISK_BINS) / _RISK_BINS
        edges = quantiles(tally["histogram"].sum((0, 1)), previous["edges"], shares)
        return {"edges": edges, "even": np.array(1)}

    def tally(self, scored: Scored, bins: Arrays) -> Arrays:
        _, histogram = self.histogram(scored, bins["edges"])
        return {"histogram": histogram, "pairs within sites": concordance.pairs(histogram)}

    def histogram(self, scored: Scored, edges: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each example's flat cell, and the counts: censored or event x interval x bin of risk."""
        times, events = array(scored.examples.targets).T
        intervals = (self.interval * np.arange(1, INTERVALS)).searchsorted(times)
        place = events.astype(int), intervals, edges.searchsorted(array(scored.outputs)[:, 0])
        shape = 2, INTERVALS, len(edges) + 1
        cells = np.asarray(np.ravel_multi_index(place, shape))
        return cells, np.bincount(cells, minlength=np.prod(shape)).reshape(shape)

    def metrics(self, tally: Arrays) -> dict[str, Metric]:
        histogram, floor = tally["histogram"], self.outcome.notes["fewest events"]
        if (events := float(histogram[1].sum())) < floor:
            why = f"fewer than {floor} test patients have an event"
            return dict.fromkeys(_pairs(tally), Metric(np.nan, why_not=why))
        # One risk for everyone scores exactly a half, whoever the patients are.
        varies = np.count_nonzero(histogram.sum((0, 1))) > 1
        return {
            name: Metric(
                concordance.index(pairs),
                support=events if varies else None,
                why_not="no test patient has an event before another's time",
            )
            for name, pairs in _pairs(tally).items()
        }

    def influence(self, scored: Scored, bins: Arrays, tally: Arrays) -> dict[str, Any]:
        cells, own = self.histogram(scored, bins["edges"])
        partners = {"c_index": tally["histogram"], "c_index_within_sites": own}
        return {
            name: concordance.influence(partners[name], cells, pairs)
            for name, pairs in _pairs(tally).items()
        }

    def answers(
        self, model: Model, cohort: Cohort, prepared: Tensor, compounds: Mapping[str, Any]
    ) -> pd.DataFrame:
        outputs = model.network.outputs(Inputs(prepared))
        columns = {"sample_id": cohort.sheet.index, "prediction": array(outputs)[:, 0]}
        caveats = model.trust.columns(prepared, outputs, []) if model.trust else {}
        return pd.DataFrame(columns | caveats)


def _follow_up(cohort: Cohort, study: Study) -> NDArray[np.float64]:
    assert study.time and study.event
    return follow_up(cohort.sheet, study.time, study.event)


def _pairs(tally: Arrays) -> Arrays:
    return {
        "c_index": concordance.pairs(tally["histogram"]),
        "c_index_within_sites": tally["pairs within sites"],
    }


TASK = Survival
