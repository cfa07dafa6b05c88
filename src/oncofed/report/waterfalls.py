"""A screen's own waterfall plots. They show single responses, so they stay at the site."""

import numpy as np
import pandas as pd

from oncofed.data.drugs.waterfall import CLASSES
from oncofed.report import figures
from oncofed.report.page import Block, Group, Paragraph, Section

_MOST_DRUGS, _MOST_POINTS, _RANK = 6, 2000, "Rank, the most resistant first"


def waterfalls(responses: pd.DataFrame | None) -> Section | None:
    if responses is None or not len(training := responses[~responses["test"]]):
        return None
    counts = training["drug"].value_counts(sort=False).sort_values(ascending=False, kind="stable")
    if counts.iloc[0] == 1:
        return Section("Waterfall plots", [_waterfall(1, "All compounds", training)])
    plots = [
        _waterfall(number, drug, training[training["drug"] == drug])
        for number, drug in enumerate(counts.index[:_MOST_DRUGS], start=1)
    ]
    text = f"The training responses to the {len(plots)} best measured of {len(counts):,} drugs."
    return Section("Waterfall plots", [Paragraph(text), Group(plots)])


def _waterfall(number: int, title: str, responses: pd.DataFrame) -> Block:
    metric, sensitive = responses[["metric", "sensitive"]].iloc[0]
    ordered = responses.sort_values("value", ascending=sensitive == "high")
    table = pd.DataFrame({_RANK: np.arange(1, len(ordered) + 1), "Response": ordered["value"]})
    if "label" in ordered:
        table["Class"] = np.array(CLASSES)[ordered["label"]]
    table = table.iloc[:: -(-len(table) // _MOST_POINTS)]
    by = "Class" if "Class" in table else None
    caption = f"{title}: {metric}."
    return figures.scatter(f"waterfall-{number}", caption, table, _RANK, "Response", by=by)
