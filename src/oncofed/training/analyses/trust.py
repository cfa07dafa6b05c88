"""Whether the probabilities, the prediction sets and the abstentions hold on the test samples."""

import numpy as np

from oncofed.learning.assessment import proportion
from oncofed.learning.histograms import merged_starts
from oncofed.models.model import Model
from oncofed.records import Array, Json
from oncofed.site.operations.calibration import CheckTrust
from oncofed.training.calibration import COVERAGE
from oncofed.training.consortium import Consortium


def analyse(consortium: Consortium, model: Model) -> Json | None:
    sums, floor = consortium.federation.sum(CheckTrust()), consortium.study.policy.min_count
    samples, abstained = int(sums["samples"]), int(sums["abstained"])
    if samples < floor:
        return None
    found: Json = {"abstention": None}
    if model.trust and model.trust.familiarity:
        found["abstention"] = proportion(abstained, samples).model_dump()
    if "right" not in sums:
        return found
    tenths = _by_tenth(sums["right"], sums["wrong"])
    found |= {
        "unscored": int(sums["unscored"]),
        "scale": model.network.scale,
        "expected_calibration_error": float(abs(tenths[:, 1] - tenths[:, 2]).sum() / samples),
        "reliability": _reliability(tenths, floor),
    }
    if found["abstention"]:
        answered = proportion(int(sums["right and answered"]), samples - abstained)
        found["accuracy_when_answering"] = answered.model_dump()
    if "covered" in sums:
        found |= {
            "nominal_coverage": COVERAGE,
            "coverage": proportion(int(sums["covered"]), samples).model_dump(),
            "mean_set_size": float(sums["sizes"] / samples),
        }
    return found


def _by_tenth(right: Array, wrong: Array) -> Array:
    """Tenths of confidence x (samples, right ones, summed confidence), from finer histograms."""
    middles = (np.arange(len(right)) + 0.5) / len(right)
    table = np.column_stack([right + wrong, right, (right + wrong) * middles])
    return np.asarray(table.reshape(10, -1, 3).sum(1))


def _reliability(table: Array, floor: int) -> list[Json]:
    """Points of the reliability plot. Sparse bins are joined to their neighbours."""
    return [
        {
            "samples": int(count),
            "confidence": float(confidence / count),
            "accuracy": proportion(right, count).model_dump(),
        }
        for count, right, confidence in np.add.reduceat(table, merged_starts(table[:, 0], floor))
    ]
