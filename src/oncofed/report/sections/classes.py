"""Classification, class by class: sensitivity, ROC curves and the confusion matrix."""

from dataclasses import replace

import numpy as np
import pandas as pd

from oncofed.report import facts, figures
from oncofed.report.page import (
    Bars,
    Block,
    Group,
    Heading,
    HeatMap,
    Intervals,
    Paragraph,
    Section,
    Verdict,
)
from oncofed.report.wording import listed, shown
from oncofed.training.results import Results

ORDER = 32
_MOST_CURVES, _MOST_MISTAKES, _MOST_IN_MATRIX = 8, 10, 60
_RATES = {"false_positive_rate": "False positive rate", "true_positive_rate": "Sensitivity"}


def section(results: Results) -> Section | None:
    if results.study["task"] != "classification" or "confusion" not in results.federated.details:
        return None
    classes = results.outcome["classes"]
    confusion = pd.DataFrame(
        results.federated.details["confusion"], pd.Index(classes, name="True class"), classes
    )
    blocks = _by_class(results, confusion.sum(axis=1))
    if pair := list(filter(None, [_roc(results), _mistakes(confusion)])):
        blocks += [Heading("ROC curves and the commonest mistakes"), Group(pair)]
    if len(classes) <= _MOST_IN_MATRIX:
        counts = confusion.to_numpy()
        blocks += [
            Heading("Confusion matrix"),
            HeatMap(
                "confusion",
                "Test samples. Blue is right, orange is wrong, and shade is the share of the row.",
                confusion,
                shades=np.where(np.eye(len(classes)), 1, -1)
                * (counts / counts.sum(1, keepdims=True).clip(1)),
                across="Predicted",
            ),
        ]
    return Section("Class by class", blocks)


def _by_class(results: Results, counts: pd.Series) -> list[Block]:
    scores = results.federated.by_name
    rows = [
        {
            "Class": name,
            "Test samples": count,
            "Sensitivity": scores["sensitivity"][name],
            "AUROC": scores["auroc"][name],
        }
        for name, count in counts.items()
    ]
    caption = (
        "Sensitivity is the share of a class's test samples that were recognised. AUROC is how "
        "well its score ranks the class above the rest."
    )
    blocks: list[Block] = [Intervals("metrics-by-class", caption, facts.frame(rows), len(rows))]
    missed = [name for name, one in scores["sensitivity"].items() if one.high and one.high < 0.5]
    if missed:
        text = "Do not rely on it to find these, whatever its overall score."
        blocks.insert(0, Verdict("caution", f"The model misses most of {listed(missed)}.", text))
    if untested := list(counts.index[counts == 0]):
        text = f"No test sample is of {listed(untested)}, so the model is untested there."
        blocks.append(Paragraph(text))
    return blocks


def _roc(results: Results) -> Block | None:
    details, areas = results.federated.details, results.federated.by_name["auroc"]
    curves = {name: curve for name, curve in details["roc"].items() if curve}
    if not curves:
        return None
    hardest = sorted(curves, key=lambda name: areas[name].value or 0)[:_MOST_CURVES]
    table = pd.concat(
        pd.DataFrame({"Class": name} | {title: curve[key] for key, title in _RATES.items()})
        for name, curve in curves.items()
    )
    drawn = table[table["Class"].isin(hardest)]
    drawn = drawn.assign(Class=[f"{name} ({shown(areas[name].value)})" for name in drawn["Class"]])
    caption = "Each class against the rest, with its AUROC."
    if len(hardest) < len(curves):
        caption += f" The {len(hardest)} hardest classes are drawn; the numbers are of all."
    figure = figures.lines("roc", caption, drawn, *_RATES.values(), by="Class", unit_square=True)
    return replace(figure, frame=table)


def _mistakes(confusion: pd.DataFrame) -> Block | None:
    counts = confusion.to_numpy()
    true, predicted = np.nonzero(counts * (1 - np.eye(len(counts))))
    table = pd.DataFrame(
        {
            "True class": confusion.index[true],
            "Taken for": confusion.columns[predicted],
            "Samples": counts[true, predicted],
        }
    ).sort_values("Samples", ascending=False, kind="stable")
    caption = "Mistakes on the test samples."
    return Bars("mistakes", caption, table, _MOST_MISTAKES) if len(table) else None
