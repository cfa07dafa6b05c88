"""Kaplan-Meier curves of a survival model's risk groups."""

from itertools import pairwise

import pandas as pd

from oncofed.records import Json
from oncofed.report import facts, figures
from oncofed.report.page import Block, Folded, Paragraph, Section, Table
from oncofed.report.wording import listed, shown
from oncofed.training.results import Results

ORDER = 34
_COLOURS = {"low": "#0b6fb0", "intermediate": "#b5a000", "high": "#d6453d"}


def section(results: Results) -> Section | None:
    if not (found := results.findings.get("risk-groups")):
        return None
    floor, time = results.study["policy"]["min_count"], f"Time ({results.study['time']})"
    cuts = listed([shown(cut) for cut in found["cuts"]])
    text = (
        "The model gives each patient a risk score, higher for an earlier event. Scores of "
        f"{cuts} cut the training patients into thirds: low, intermediate and high risk. The "
        "curves show what became of the test patients in each group."
    )
    if (p := found["log_rank_p"]) is not None:
        value = "<\N{NO-BREAK SPACE}0.001" if p < 0.001 else f"=\N{NO-BREAK SPACE}{p:.2g}"
        text += f" The log-rank test of equal survival gives p\N{NO-BREAK SPACE}{value}."
    if hidden := [group for group, points in found["curves"].items() if not points]:
        text += f" Not shown, with fewer than {floor} test patients: {listed(hidden)} risk."
    blocks: list[Block] = [Paragraph(text)]
    rows = [{"Risk": group} | one for group, points in found["curves"].items() for one in points]
    if rows:
        frame = pd.DataFrame(rows).rename(
            columns={"time": time, "at_risk": "At risk", "survival": "Free of the event"}
        )
        caption = (
            "Kaplan-Meier estimates for the test patients, with 95% bands. At least "
            f"{floor} patients leave between two points, and a curve ends before fewer remain."
        )
        curves = figures.lines(
            "kaplan-meier",
            caption,
            frame,
            time,
            "Free of the event",
            by="Risk",
            band=("low", "high"),
            markers=True,
            y_range=(0, 1),
            colours=_COLOURS,
        )
        at_risk = Table("at-risk", "The curves' points.", frame)
        blocks += [curves, _summary(found["curves"], time), Folded("Patients at risk", [at_risk])]
    return Section("Risk groups", blocks)


def _summary(curves: Json, time: str) -> Table:
    rows = [
        {"Risk": group, "Test patients": points[0]["at_risk"], "Median time": _median(points)}
        for group, points in curves.items()
        if points
    ]
    caption = f"{time} by which half of a group have had the event, as far as its curve tells."
    return Table("risk-groups", caption, facts.frame(rows))


def _median(points: list[Json]) -> str:
    for before, point in pairwise(points):
        if point["survival"] <= 0.5:
            return f"{before['time']:g} to {point['time']:g}"
    return f"over {points[-1]['time']:g}"
