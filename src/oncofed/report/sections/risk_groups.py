"""Kaplan-Meier curves of a survival model's risk groups."""

import pandas as pd

from oncofed.report import figures
from oncofed.report.page import Block, Folded, Paragraph, Section, Table
from oncofed.report.wording import listed, shown
from oncofed.training.results import Results

ORDER = 34


def section(results: Results) -> Section | None:
    if not (found := results.findings.get("risk-groups")):
        return None
    floor, time = results.study["policy"]["min_count"], f"Time ({results.study['time']})"
    cuts = listed([shown(cut) for cut in found["cuts"]])
    text = f"Risks of {cuts} cut the training patients into thirds, and define the groups."
    if (p := found["log_rank_p"]) is not None:
        text += f" The log-rank test of equal survival gives p = {p:.2g}."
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
            y_range=(0, 1.02),
        )
        at_risk = Table("at-risk", "The curves' points.", frame)
        blocks += [curves, Folded("Patients at risk", [at_risk])]
    return Section("Risk groups", blocks)
