"""The learning curve, and the settings that validation chose."""

import pandas as pd

from oncofed.report import facts, figures
from oncofed.report.page import Block, Section, Table
from oncofed.report.wording import capital, setting
from oncofed.training.results import Results

ORDER = 50


def section(results: Results) -> Section | None:
    blocks = [*filter(None, [_curve(results), _chosen(results)]), *_grid(results)]
    return Section("Training", blocks) if blocks else None


def _curve(results: Results) -> Block | None:
    points = [
        (data, point.round, loss)
        for point in results.curve
        for data, loss in {"Training": point.training, "Validation": point.validation}.items()
        if loss is not None
    ]
    if not points:
        return None
    table = pd.DataFrame(points, columns=["Data", "Round", "Loss"])
    caption = "The learning curve. Lower is better."
    last = table.groupby("Data")["Loss"].last()
    if len(last) == 2 and last["Training"] > last["Validation"]:
        caption += " Training adds noise on purpose, so its loss can lie above that of validation."
    if (share := results.chosen.get("share of the hidden layer")) is not None and 0 < share < 1:
        caption += " This is the hidden layer's; validation blended it with a linear model."
    return figures.lines("learning-curve", caption, table, "Round", "Loss", by="Data")


def _chosen(results: Results) -> Block | None:
    rows = [
        {"Setting": capital(name.replace("_", " ")), "Value": setting(value)}
        for name, value in results.chosen.items()
    ]
    caption = "What training settled on. The test samples had no part in it."
    return Table("chosen-settings", caption, facts.frame(rows)) if rows else None


def _grid(results: Results) -> list[Block]:
    points = sorted(results.grid, key=lambda point: point["validation_loss"] or 0)
    rows = [
        {name: setting(value) for name, value in point["settings"].items()}
        | {"Validation loss": point["validation_loss"], "Chosen": rank == 0}
        for rank, point in enumerate(points)
    ]
    caption = "Every point of the grid, the best on validation data first."
    return [Table("grid", caption, facts.frame(rows))] if rows else []
