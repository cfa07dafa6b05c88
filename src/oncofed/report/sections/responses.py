"""The training responses: histograms, waterfall plots and class counts."""

import numpy as np
import pandas as pd

from oncofed.records import Json
from oncofed.report import facts, figures
from oncofed.report.page import Block, Group, Heading, Paragraph, Section, Table
from oncofed.report.wording import capital
from oncofed.training.results import Results

ORDER = 22
_ALL_COMPOUNDS, _SHARE = "All compounds", "Share of responses, the most resistant first"


def section(results: Results) -> Section | None:
    if not (found := results.findings.get("responses")):
        return None
    floor, drugs = results.study["policy"]["min_count"], results.outcome["drugs"]
    text = (
        f"The plots are drawn from bins of at least {floor} measured training responses. Single "
        "responses and the classes' thresholds stay at the sites, whose own checks plot them."
    )
    drawn = {drug for scale in found["scales"] for drug in scale["histograms"]}
    if len(drawn) < len(drugs):
        text += f" Of {len(drugs):,} drugs, {len(drawn)} are drawn; choose with explain.drugs."
    blocks: list[Block] = [Paragraph(text)]
    for number, scale in enumerate(found["scales"], start=1):
        blocks.append(Heading(f"{scale['metric']}: {scale['sensitive']} is sensitive"))
        if scale["histograms"]:
            blocks.append(Group([_histograms(number, scale), _waterfalls(number, scale)]))
        if scale["classes"]:
            blocks.append(_class_counts(number, scale, floor))
    return Section("The responses", blocks)


def _histograms(number: int, scale: Json) -> Block:
    parts = []
    for drug, bins in scale["histograms"].items():
        edges, counts = np.array(bins["edges"]), np.array([0, *bins["counts"], 0])
        density = counts / counts.sum() / np.r_[1, np.diff(edges).clip(1e-9), 1]
        columns = {"Response": np.r_[edges[0], edges], "Responses": counts, "Density": density}
        parts.append(pd.DataFrame({"Drug": drug or _ALL_COMPOUNDS} | columns))
    caption, table = f"Histograms of {scale['metric']}.", pd.concat(parts)
    name = f"response-histograms-{number}"
    return figures.lines(name, caption, table, "Response", "Density", by="Drug", steps=True)


def _waterfalls(number: int, scale: Json) -> Block:
    parts, order = [], -1 if scale["sensitive"] == "low" else 1
    for drug, bins in scale["histograms"].items():
        counts, means = bins["counts"][::order], bins["means"][::order]
        columns = {_SHARE: np.cumsum([0, *counts]) / sum(counts), "Response": [*means, means[-1]]}
        parts.append(pd.DataFrame({"Drug": drug or _ALL_COMPOUNDS} | columns))
    caption, table = f"Waterfall plots: {scale['metric']}, sorted.", pd.concat(parts)
    name = f"waterfalls-{number}"
    return figures.lines(name, caption, table, _SHARE, "Response", by="Drug", steps=True)


def _class_counts(number: int, scale: Json, floor: int) -> Table:
    rows = [
        {"Drug": drug}
        | {capital(name): f"<{floor}" if count is None else count for name, count in counts.items()}
        for drug, counts in scale["classes"].items()
    ]
    caption = (
        f"Training responses in each class, imputed ones included, rounded to the nearest {floor}. "
        "Each screen sets its own thresholds, from its training samples."
    )
    return Table(f"class-counts-{number}", caption, facts.frame(rows), 30)
