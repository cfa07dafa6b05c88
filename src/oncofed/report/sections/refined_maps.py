"""Where REFINED put each feature."""

from dataclasses import replace

import numpy as np
import pandas as pd

from oncofed.models.images import side_for
from oncofed.records import Json
from oncofed.report import figures
from oncofed.report.page import Figure, Group, Paragraph, Section
from oncofed.training.results import Results

ORDER = 55
_WHAT = {"samples": "features of a sample", "descriptors": "descriptors of a drug"}


def section(results: Results) -> Section | None:
    if not (maps := results.findings.get("refined-maps")):
        return None
    from_sites = any(one["from_sites"] for one in maps.values())
    source = "sums over the sites" if from_sites else "the coordinator's own share of the data"
    text = (
        "The network reads images in which each feature has one pixel, and features that vary "
        f"together are neighbours. The layout was learnt from {source}. A pixel's colour is its "
        "feature's distance to its neighbours, relative to its distance to all features: dark "
        "patches are groups of similar features, and 1 is what a random layout would give."
    )
    drawn = [_figure(of, one) for of, one in maps.items()]
    return Section("REFINED maps", [Paragraph(text), Group(drawn)])


def _figure(of: str, found: Json) -> Figure:
    values, side = found["neighbour_distances"], side_for(len(found["pixels"]))
    rows, columns = np.divmod(found["pixels"], side)
    image = np.full((side, side), np.nan)
    image[rows, columns] = values
    caption = (
        f"The {len(values):,} {_WHAT[of]}, on {side} by {side} pixels. The mean is "
        f"{np.mean(values):.2f}."
    )
    named = {"Feature": found["features"], "Row": rows, "Column": columns, "Distance": values}
    return replace(figures.image(f"refined-map-{of}", caption, image), frame=pd.DataFrame(named))
