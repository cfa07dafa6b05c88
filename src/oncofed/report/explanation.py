"""The blocks that show an explanation, in a study's report or in a site's own."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from oncofed.report import facts, figures
from oncofed.report.page import (
    Bars,
    Block,
    Figure,
    Folded,
    Group,
    Heading,
    HeatMap,
    Paragraph,
    Table,
)
from oncofed.report.wording import listed
from oncofed.training.markers import Ends, Explanation
from oncofed.training.pathways import LARGEST_SET, Q_LIMIT, SMALLEST_SET

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS_NAMED, _PATHWAYS_NAMED, _SETS_IN_MAP = 6, 3, 50


class Terms(NamedTuple):
    topic: str
    high: str
    low: str
    mean: str
    """What a marker's score is."""


_CONTRAST = (
    "Scores are mean SHAP values, with those of samples predicted below average counted in "
    "reverse, so that they add up to the typical size of a prediction."
)
_CLASSES = Terms(
    "Class",
    "High in this class",
    "Low in this class",
    "A marker's score is its mean SHAP value for a class's logit, over that class's samples.",
)
_RISK = Terms("Outcome", "Higher with high risk", "Lower with high risk", _CONTRAST)
_DRUGS = Terms("Drug", "Higher where sensitive", "Lower where sensitive", _CONTRAST)


def terms_of(task: str) -> Terms:
    return {"classification": _CLASSES, "survival": _RISK}.get(task, _DRUGS)


def explanation_blocks(found: Explanation, task: str) -> list[Block]:
    terms = terms_of(task)
    return [
        *_markers(found, terms),
        *(Paragraph(note, small=True) for note in found.notes),
        *_pathways(found, terms),
        *_gsva(found, terms),
        *_targets(found, terms),
        *_overlap(found, terms),
    ]


def beeswarm(name: str, topic: str, values: pd.DataFrame) -> Figure:
    """`values` has a row for each sample and `Feature`, with its `SHAP value` and `Level`."""
    by_feature = dict(list(values.groupby("Feature", sort=False)))
    width = np.ptp(values["SHAP value"].to_numpy()) / 60 or 1

    def draw(axes: Axes) -> None:
        across, down, shades = [], [], []
        for at, rows in enumerate(by_feature.values()):
            # Points of one narrow bin pile up on alternate sides of the row.
            pile = rows.groupby((rows["SHAP value"] / width).round()).cumcount().to_numpy()
            offsets = (pile + 1) // 2 * (-1.0) ** pile
            across += rows["SHAP value"].tolist()
            down += (at + offsets * min(0.1, 0.4 / max(1, offsets.max()))).tolist()
            shades += rows["Level"].rank(pct=True).tolist()
        axes.axvline(0, color="#aab4be", linewidth=1, zorder=1)
        axes.scatter(across, down, 11, shades, cmap="coolwarm", vmin=0, vmax=1, rasterized=True)
        axes.set_xlabel("SHAP value")

    svg = figures.plot_rows(draw, list(map(str, by_feature)), width=5.2)
    legend = {"Low value": "#3b4cc0", "High value": "#b40426"}
    return Figure(name, f"{topic}. A point is one sample.", values, svg, legend)


def _markers(found: Explanation, terms: Terms) -> list[Block]:
    caption = f"Blue: {terms.high.lower()}. Orange: {terms.low.lower()}."
    if len(found.topics) == 1:
        return [_bars("markers", caption, ends, 20) for ends in found.topics.values()]
    rows = [
        {
            terms.topic: name,
            terms.high: ", ".join(ends.high.symbols[:_MARKERS_NAMED]),
            terms.low: ", ".join(ends.low.symbols[:_MARKERS_NAMED]),
        }
        for name, ends in found.topics.items()
    ]
    bars = [
        _bars(f"markers-{number}-{name}", f"{name}. {caption}", ends, 10)
        for number, (name, ends) in enumerate(found.topics.items(), 1)
    ]
    return [
        Table("top-markers", "The strongest markers, in order.", facts.frame(rows)),
        Folded(f"Scores, for each {terms.topic.lower()}", [Group(bars)]),
    ]


def _bars(name: str, caption: str, ends: Ends, shown: int) -> Bars:
    high, low = ends.high, ends.low
    table = pd.DataFrame(
        {
            "Marker": high.symbols + low.symbols,
            "Feature": high.features + low.features,
            "Score": np.r_[high.shap, np.negative(low.shap)],
        }
    ).sort_values("Score", key=abs, ascending=False, kind="stable")
    if table["Marker"].equals(table["Feature"]):
        del table["Feature"]
    return Bars(name, caption, table, shown)


def _pathways(found: Explanation, terms: Terms) -> list[Block]:
    if not found.collections:
        return []
    blocks: list[Block] = [Heading("Pathways")]
    if unmatched := [name for name, tested in found.collections.items() if not tested]:
        text = (
            f"No set of {listed(unmatched)} has {SMALLEST_SET} to {LARGEST_SET:,} genes among the "
            "model's features. If the features are not gene symbols, set explain.symbols."
        )
        blocks.append(Paragraph(text))
    if not (tested := sum(found.collections.values())):
        return blocks
    method = (
        f"The top and the bottom {found.list_length} markers were tested for over-representation "
        f"in {tested:,} gene sets, against all the model's features, at q ≤ {Q_LIMIT}."
    )
    sides = {"high": terms.high, "low": terms.low}
    table = facts.frame(
        {
            terms.topic: name,
            "Markers": sides[side],
            "Collection": one.collection,
            "Gene set": one.name,
            "Hits": len(one.markers),
            "Size": one.size,
            "p": one.p,
            "q": one.q,
            "Genes": ", ".join(one.markers),
        }
        for name, ends in found.topics.items()
        for side, markers in ends
        for one in sorted(markers.pathways, key=lambda one: one.q)
    )
    if table.empty:
        return [*blocks, Paragraph(f"{method} None was over-represented.")]
    best = table.groupby([terms.topic, "Markers"], sort=False).head(_PATHWAYS_NAMED)
    best = best.drop(columns=["Collection", "p", "Genes"])
    return [
        *blocks,
        Paragraph(method),
        Table("top-pathways", f"Up to {_PATHWAYS_NAMED} sets of each list.", best),
        Folded("Every over-represented set", [Table("pathways", "With its markers.", table, 150)]),
    ]


def _gsva(found: Explanation, terms: Terms) -> list[Block]:
    if not found.gsva:
        return []
    table = pd.DataFrame(found.gsva, list(found.topics)).T.rename_axis("Gene set")
    table = table.iloc[np.argsort(-np.ptp(table.to_numpy(), axis=1), kind="stable")]
    drawn = table.iloc[:_SETS_IN_MAP]
    # Sets that peak in one column lie together.
    drawn = drawn.iloc[np.lexsort((-drawn.to_numpy().max(1), drawn.to_numpy().argmax(1)))]
    caption = (
        f"GSVA of the markers' scores, in {next(iter(found.collections))}. Relative to the other "
        f"columns, blue is {terms.high.lower()} and orange is {terms.low.lower()}."
    )
    table = pd.concat([drawn, table.iloc[_SETS_IN_MAP:]])
    return [HeatMap("gsva", caption, table, show_numbers=False, most_rows=_SETS_IN_MAP)]


def _targets(found: Explanation, terms: Terms) -> list[Block]:
    if not found.targets:
        return []
    blocks: list[Block] = [Heading("Targets")]
    if known := {gene: scores for gene, scores in found.targets.items() if scores is not None}:
        table = pd.DataFrame(known, list(found.topics)).T.rename_axis("Target")
        table = table.iloc[np.argsort(-table.abs().to_numpy().max(1), kind="stable")]
        caption = (
            f"Marker scores of the listed genes: blue is {terms.high.lower()}, and orange is "
            f"{terms.low.lower()}. A marker is a lead to follow, not evidence that a drug works."
        )
        blocks.append(HeatMap("targets", caption, table, show_numbers=len(found.topics) <= 12))
    if absent := [gene for gene in found.targets if gene not in known]:
        blocks.append(Paragraph(f"Not among the model's features: {listed(absent, 30)}.", True))
    return blocks


def _overlap(found: Explanation, terms: Terms) -> list[Block]:
    if not found.overlap:
        return []
    rows = []
    for name, one in found.overlap.items():
        shared, federated, local = one.markers
        row: dict[str, object] = {terms.topic: name}
        if any(found.collections.values()):
            titles = "Pathways shared", "Pathways, federated", "Pathways, alone"
            row |= dict(zip(titles, one.pathways, strict=True))
        row |= {"Markers shared": shared, "Markers, federated": federated, "Markers, alone": local}
        rows.append(row | {"Share": shared / max(1, federated)})
    caption = (
        "A marker or pathway is shared if it is at the same end of both models' lists. The share "
        "is of the federated model's markers."
    )
    return [
        Heading(f"Does the own model of {found.local_site} find the same?"),
        Bars("marker-overlap", caption, facts.frame(rows), whole=1),
    ]
