"""A number for each pair of a sample and a drug, such as ln IC50."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from torch import Tensor

from oncofed.learning.class_metrics import mean_of_estimable
from oncofed.learning.drugs import regression_metrics, scales
from oncofed.learning.drugs.pairs import PairTask, drugs_of
from oncofed.learning.drugs.regression_metrics import Agreement
from oncofed.learning.examples import Examples, Scored
from oncofed.learning.task import Metric, Objective
from oncofed.models.network import Network
from oncofed.models.networks.by_drug import by_drug
from oncofed.models.tensors import array
from oncofed.records import Arrays, Json, Numbers

_NRMSE, _PEARSON = (0, np.inf), (-1, 1)


class DrugResponse(PairTask):
    headline = "nrmse"
    naive_name = "drug_mean"

    @property
    def width(self) -> int:
        return 1

    def targets(self, responses: pd.DataFrame, response: Numbers) -> Numbers:
        return response[:, None]

    def loss(
        self, outputs: Tensor, examples: Examples, included: Tensor, objective: Objective
    ) -> Tensor:
        return ((outputs[..., 0] - examples.targets[:, 0]).square() * included).sum(1)

    def naive(self, inputs: int) -> Network:
        values = self.outcome.values
        return by_drug(np.broadcast_to(values["level"], values["mean"].shape)[..., None])

    def bins(self, previous: Arrays | None, tally: Arrays | None) -> Arrays | None:
        """`group` is a drug's own, a last one that all rare drugs share, or -1 for none."""
        if previous is None or tally is None:
            return {}
        if previous or not self.drugs:
            return None
        patients, floor = tally["patients"], self.outcome.notes["floor"]
        shared = len(patients) if patients[patients < floor].sum() >= floor else -1
        return {"group": np.where(patients < floor, shared, np.arange(len(patients)))}

    def tally(self, scored: Scored, bins: Arrays) -> Arrays:
        if self.drugs and not bins:
            return self.test_patients(scored)
        truth, prediction, group, kept = self._grouped(scored, bins)
        groups = len(self.drugs) + 1
        tally = {
            "sums": regression_metrics.sums(truth[kept], prediction[kept], group[kept], groups)
        }
        if not self.drugs:
            r = self._by_compound(scored)[0]
            tally["compounds"] = np.array([np.isfinite(r).sum(), np.nansum(r)])
        return tally

    def metrics(self, tally: Arrays) -> dict[str, Metric]:
        overall, each = _agreements(tally)
        metrics = {
            "nrmse": Metric(overall.nrmse, bounds=_NRMSE),
            "pearson": Metric(overall.pearson, bounds=_PEARSON),
        }
        few = f"no drug has {self.outcome.notes['floor']} test samples"
        mean = _mean_pearson(tally, each)[0]
        metrics["pearson_per_drug"] = Metric(mean, bounds=_PEARSON, why_not=few)
        if self.drugs:
            error = mean_of_estimable(each.nrmse[:-1])
            metrics["nrmse_per_drug"] = Metric(error, bounds=_NRMSE, why_not=few)
            metrics["drug_nrmse"] = Metric(each.nrmse[:-1], self.drugs, bounds=_NRMSE)
            metrics["drug_pearson"] = Metric(each.pearson[:-1], self.drugs, bounds=_PEARSON)
        return metrics

    def influence(self, scored: Scored, bins: Arrays, tally: Arrays) -> dict[str, Any]:
        truth, prediction, group, kept = self._grouped(scored, bins)
        overall, each = _agreements(tally)
        nrmse, pearson = overall.influence(truth, prediction, np.zeros_like(group))
        effects = {"nrmse": nrmse * kept, "pearson": pearson * kept}
        mean, count = _mean_pearson(tally, each)
        if not self.drugs:
            r, compound = self._by_compound(scored)
            shares = (r - mean) / np.bincount(compound).clip(1) / count
            return effects | {"pearson_per_drug": shares[compound]}
        own = np.flatnonzero(kept & (group < len(self.drugs)))
        by_drug = each.influence(truth[own], prediction[own], group[own])
        for name, effect in zip(("nrmse", "pearson"), by_drug, strict=True):
            table = coo_array(
                (np.nan_to_num(effect), (own, group[own])), (len(group), len(self.drugs))
            )
            effects |= {f"drug_{name}": table, f"{name}_per_drug": table.sum(1) / count}
        return effects

    def details(self, tally: Arrays, bins: Arrays) -> Json:
        counts = tally["sums"][0, :-1].astype(int).tolist()
        return {"responses": dict(zip(self.drugs, counts, strict=True))}

    def read_out(self, outputs: Numbers, scale: Numbers, drug: Numbers) -> tuple[Arrays, Numbers]:
        units, common = self.outcome.values, outputs[:, 0]
        prediction = scales.from_common(units, common, scale, drug)
        relative = (common - units["level"][drug]) / units["width"][drug].clip(1e-6)
        sign = np.sign(units["slope"][scale, -1])
        return {"prediction": prediction, "relative_sensitivity": relative}, sign * prediction

    def _grouped(self, scored: Scored, bins: Arrays) -> tuple[Numbers, Numbers, Numbers, Numbers]:
        group = bins["group"][drugs_of(scored)] if self.drugs else np.zeros_like(drugs_of(scored))
        return *_truth_and_prediction(scored), group, group >= 0

    def _by_compound(self, scored: Scored) -> tuple[Numbers, Numbers]:
        """Each unlisted compound's r, which stays at the site, and each example's compound."""
        compound = drugs_of(scored)
        groups = compound.max(initial=-1) + 1
        sums = regression_metrics.sums(*_truth_and_prediction(scored), compound, groups)
        enough = sums[0] >= self.outcome.notes["floor"]
        return np.where(enough, Agreement.of(sums).pearson, np.nan), compound


def _truth_and_prediction(scored: Scored) -> tuple[Numbers, Numbers]:
    return array(scored.examples.targets[:, 0].double()), array(scored.outputs[:, 0].double())


def _agreements(tally: Arrays) -> tuple[Agreement, Agreement]:
    return Agreement.of(tally["sums"].sum(1, keepdims=True)), Agreement.of(tally["sums"])


def _mean_pearson(tally: Arrays, each: Agreement) -> tuple[float, float]:
    """The mean over drugs, and how many those are (at least one)."""
    listed = each.pearson[:-1]
    count, total = tally.get("compounds", (np.isfinite(listed).sum(), np.nansum(listed)))
    return total / count if count else np.nan, max(1, count)


TASK = DrugResponse
