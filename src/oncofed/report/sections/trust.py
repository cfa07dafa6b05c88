"""Calibration, prediction sets and abstention, on the test samples."""

import pandas as pd

from oncofed.learning.assessment import Estimate
from oncofed.records import Json
from oncofed.report import figures
from oncofed.report.page import Block, Paragraph, Section, Table
from oncofed.training.familiarity import MOST_ABSTAINED
from oncofed.training.results import Results

ORDER = 42

_ROWS = {
    "expected_calibration_error": (
        "Expected calibration error",
        "the mean gap between confidence and accuracy, over tenths of confidence",
    ),
    "coverage": ("Coverage", "how often the prediction set holds the true class; the aim is 0.95"),
    "mean_set_size": ("Mean size of a set", "one class is a definite answer"),
    "abstention": ("Abstention", "the share of test samples that seem unfamiliar"),
    "accuracy_when_answering": ("Accuracy when answering", "on the other test samples"),
}
_CALIBRATED = (
    "The probabilities were calibrated on validation samples: of the answers given with 80% "
    "confidence, about 80% should be right. Each sample also gets a prediction set, the classes "
    "that cannot be ruled out for it."
)
_UNCALIBRATED = (
    "The probabilities are not calibrated, and there are no prediction sets, because this study "
    "has no validation samples. See training.validation."
)


def table(results: Results) -> Table | None:
    found = results.findings.get("trust", {})
    rows = [
        (name, Estimate(**value) if isinstance(value, dict) else value, meaning)
        for key, (name, meaning) in _ROWS.items()
        if (value := found.get(key)) is not None
    ]
    frame = pd.DataFrame(rows, columns=["Measure", "Value", "Meaning"], dtype=object)
    return Table("trust", "On the test samples.", frame) if rows else None


def section(results: Results) -> Section | None:
    if (measures := table(results)) is None:
        return None
    found = results.findings["trust"]
    text = (
        "The model abstains on tissue unlike its training samples, and says why. The threshold was "
        f"set on held-out training samples, to refuse at most {MOST_ABSTAINED:.0%} of familiar "
        "ones. A cancer that resembles a known one can still pass."
        if found["abstention"]
        else "The model cannot tell unfamiliar tissue: too few samples could be held out."
    )
    blocks: list[Block] = [Paragraph(text), measures]
    if "reliability" in found:
        blocks.insert(0, Paragraph(_CALIBRATED if "coverage" in found else _UNCALIBRATED))
        blocks.append(_reliability(found["reliability"]))
    return Section("Knowing when not to answer", blocks)


def _reliability(points: list[Json]) -> Block:
    frame = pd.DataFrame(
        {
            "Confidence": point["confidence"],
            "Accuracy": point["accuracy"]["value"],
            "low": point["accuracy"]["low"],
            "high": point["accuracy"]["high"],
            "Samples": point["samples"],
        }
        for point in points
    )
    caption = (
        "Reliability. Calibrated probabilities lie on the diagonal; the band is a 95% interval."
    )
    return figures.lines(
        "reliability",
        caption,
        frame,
        "Confidence",
        "Accuracy",
        band=("low", "high"),
        markers=True,
        unit_square=True,
    )
