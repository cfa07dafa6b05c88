"""Histograms of the training responses and counts of their classes, too coarse to show a sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oncofed.data.drugs.names import drug_positions
from oncofed.data.drugs.waterfall import CLASSES
from oncofed.learning.drugs.pairs import PairTask
from oncofed.learning.drugs.scales import deviations
from oncofed.learning.histograms import merged_starts, shown_count
from oncofed.models.model import Model
from oncofed.records import Json
from oncofed.site.operations.response_histograms import EDGES, MOST_DRUGS, ResponseHistograms
from oncofed.training.consortium import Consortium


def analyse(consortium: Consortium, model: Model) -> Json | None:
    task, study = consortium.task, consortium.study
    if not isinstance(task, PairTask):
        return None
    units, names, floor = task.outcome.values, task.drugs or [""], study.policy.min_count
    named = drug_positions(study.explain.drugs, names).tolist()
    best_measured = np.argsort(-units["count"].sum(0)[: len(names)], kind="stable").tolist()
    drugs = sorted(set((named or best_measured)[:MOST_DRUGS]))
    counts = consortium.federation.sum(ResponseHistograms(drugs=drugs))["counts"]
    scales = []
    for at, scale in enumerate(task.scales):
        edges = units["mean"][at, :, None] + deviations(units)[at, :, None] * EDGES
        found = {"metric": scale["metric"], "sensitive": scale["sensitive"]}
        found["histograms"] = {
            names[drug]: merged(histogram, edges[drug], floor)
            for drug, histogram in zip(drugs, counts[at], strict=True)
            if histogram.sum() >= floor
        }
        # Rounded, or a withheld count would follow from the histogram's total.
        found["classes"] = {
            name: {
                label: shown_count(n, floor, floor) for label, n in zip(CLASSES, row, strict=True)
            }
            for name, row in zip(
                names, units["classes"][at] if "classes" in units else (), strict=False
            )
            if row.any()
        }
        scales.append(found)
    return {"scales": scales}


def merged(counts: NDArray[Any], edges: NDArray[Any], floor: int) -> Json:
    """Neighbouring bins are joined until each holds `floor`. `means` are of the bins' middles."""
    starts = merged_starts(counts, floor)
    totals = np.add.reduceat(counts, starts)
    means = np.add.reduceat(counts * (edges[:-1] + edges[1:]) / 2, starts) / totals
    inner = edges[starts[1:]] if starts[1:] else means + np.diff(edges[:2])
    # The outer edges mirror the inner ones, and so do not tell where the extremes lie.
    ends = [2 * means[0] - inner[0], *edges[starts[1:]], max(2 * means[-1] - inner[-1], inner[-1])]
    return {"edges": np.array(ends).tolist(), "counts": totals.tolist(), "means": means.tolist()}
