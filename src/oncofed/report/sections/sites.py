"""Who took part, and with what."""

import numpy as np
import pandas as pd

from oncofed.report import facts
from oncofed.report.page import Bars, Block, Cards, HeatMap, Section
from oncofed.training.results import Results

ORDER = 20


def section(results: Results) -> Section:
    counts = {
        "Sites": len(results.sites),
        f"Training {facts.examples(results)}": results.features.samples,
        f"Test {facts.examples(results)}": results.federated.examples,
        "Features": results.features.kept,
        "Classes": len(results.outcome.get("classes", ())),
        "Drugs": len(results.outcome.get("drugs", ())),
    }
    blocks: list[Block] = [Cards({label: count for label, count in counts.items() if count})]
    blocks += filter(None, [sizes(results), classes := _classes(results)])
    return Section("Sites and classes" if classes else "Sites", blocks)


def sizes(results: Results) -> Bars | None:
    units, floor = facts.units(results), results.study["policy"]["min_count"]
    table = facts.frame(
        {"Site": name, f"Test {units}": site.test, f"Training {units}": site.training}
        for name, site in results.sites.items()
    )
    if f"Training {units}" not in table:
        return None
    caption = f"The size of each site. Counts under {floor} are withheld."
    return Bars("sites", caption, table, len(table))


def _classes(results: Results) -> HeatMap | None:
    sites = {name: site.classes for name, site in results.sites.items() if site.classes}
    if not sites:
        return None
    floor = results.study["policy"]["min_count"]
    names = sorted({name for classes in sites.values() for name in classes})
    counts = [[classes.get(name, 0) for name in names] for classes in sites.values()]
    cells = [[f"<{floor}" if count is None else count for count in row] for row in counts]
    known = np.array([[1 if count is None else count for count in row] for row in counts])
    return HeatMap(
        "classes-by-site",
        f"Training {facts.units(results)} of each class, rounded to the nearest {floor}.",
        pd.DataFrame(cells, pd.Index(list(sites), name="Site"), names, dtype=object),
        shades=(known / max(1, known.max())) ** 0.7,
    )
