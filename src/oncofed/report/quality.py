"""The report of `oncofed check`. It names samples, so it stays at the site."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed import extras
from oncofed.data import quality
from oncofed.data.inspection import Finding, Inspection
from oncofed.data.keys import keys_of
from oncofed.progress import track
from oncofed.report import figures
from oncofed.report.page import (
    Bars,
    Block,
    Bullets,
    Cards,
    Code,
    Folded,
    Group,
    Heading,
    Page,
    Paragraph,
    Section,
    Table,
    Verdict,
)

DEPTH = "Features with a value"
MIN_UMAP_SAMPLES = 20


def quality_page(
    name: str, inspection: Inspection | None, findings: Sequence[Finding], umap: bool
) -> Page:
    """Without an inspection the files could not be read, and the findings say why."""
    sections = []
    if inspection:
        sections.append(_overview(inspection))
    if inspection and inspection.cohort.features:
        sections += [_depth(inspection), _correlation(inspection)]
        sections += filter(None, [_map(inspection, umap), _enriched(inspection)])
        sections.append(_suspects(inspection))
    return Page(
        f"Quality of the data: {name}",
        [*sections, _readiness(findings)],
        subtitle="This page names samples. Keep it at the site.",
        kind="Site check",
    )


def _overview(inspection: Inspection) -> Section:
    cohort = inspection.cohort
    cards: dict[str, object] = {
        "Samples": len(cohort),
        "Patients": len(set(keys_of(cohort.patients))),
        "Test samples": int(cohort.test.sum()),
    }
    if cohort.features:
        missing = np.isnan(cohort.values).mean()
        cards |= {"Features": len(cohort.features), "Values missing": f"{missing:.1%}"}
    if cohort.responses is not None:
        cards |= {"Drugs": cohort.responses["drug"].nunique(), "Responses": len(cohort.responses)}
    blocks: list[Block] = [Cards(cards)]
    if inspection.types is not None:
        counts = pd.Series(inspection.types).value_counts().rename_axis("Class")
        blocks.append(Bars("classes", "Samples of each class.", counts.reset_index(name="Samples")))
    if cohort.notes:
        notes = pd.DataFrame(cohort.notes.items(), columns=["What", "Count"])
        blocks.append(Table("reading", "What reading the files left out or merged.", notes))
    return Section("What was read", blocks)


def _by_group(inspection: Inspection, rows: Any, **columns: Any) -> list[tuple[str, pd.DataFrame]]:
    """For each grouping, its name and a table of these samples with a column `Group`."""
    everyone = {"group": np.full(len(inspection.samples), "All samples", object)}
    table = pd.DataFrame({"Sample": inspection.samples[rows], **columns})
    return [
        (name, table.assign(Group=labels[rows]).dropna(subset="Group").sort_values("Group"))
        for name, labels in (inspection.groupings or everyone).items()
    ]


def _depth(inspection: Inspection) -> Section:
    values = inspection.cohort.values
    depths = quality.depths(values)
    if depths.min() == values.shape[1]:
        return Section("Depth", [Paragraph("Every sample has a value for every feature.")])
    blocks: list[Block] = [
        figures.boxes(f"depth-{at}", f"Features per sample, by {name}.", table, DEPTH, by="Group")
        for at, (name, table) in enumerate(_by_group(inspection, ..., **{DEPTH: depths}), 1)
    ]
    shares = quality.depths(values.T) / len(values)
    steps = (100, 90, 70, 50, 30, 10)
    complete = {
        "Seen in at least": [f"{step}% of samples" for step in steps],
        "Features": [int((shares >= step / 100).sum()) for step in steps],
    }
    blocks.append(Bars("completeness", "How complete the features are.", pd.DataFrame(complete)))
    return Section("Depth", blocks)


def _correlation(inspection: Inspection) -> Section:
    # Before merging, since a sample's runs may come from different instruments.
    values, replicates = inspection.runs.values, inspection.replicates
    groupings = inspection.groupings_of(inspection.runs)
    pairs = {"Replicates": replicates["r"].to_numpy(float)} | {
        f"Same {name}" if name else "Any two samples": r
        for name, r in quality.within_groups(values, groupings).items()
    }
    # Five numbers draw the same box as all the pairs would.
    ends = [
        (name, quantile, float(np.nanquantile(r, quantile)))
        for name, r in pairs.items()
        if np.isfinite(r).any()
        for quantile in (0, 0.25, 0.5, 0.75, 1)
    ]
    caption = "Correlation between pairs, over the features that both have."
    caption += _selection(len(values), quality.PAIRED_SAMPLES)
    table = pd.DataFrame(ends, columns=["Pairs", "Quantile", "Pearson r"])
    blocks: list[Block] = [Paragraph("There are too few samples or features to compare.")]
    if ends:
        blocks = [figures.boxes("correlation", caption, table, "Pearson r", by="Pairs")]
    if len(replicates):
        caption = (
            "Each run's best correlation with a replicate, lowest first. A run is kept above "
            f"{inspection.source.min_replicate_correlation}."
        )
        table = replicates.sort_values("r", na_position="first")
        table.columns = ["Sample", "Run", "Pearson r", "Kept"]
        summary = f"{len(table):,} replicate runs, of which {(~table['Kept']).sum():,} were dropped"
        blocks.append(Folded(summary, [Table("replicates", caption, table)]))
    return Section("Correlation", blocks)


def _selection(count: int, most: int) -> str:
    return f" From {most:,} evenly spaced samples." if count > most else ""


def _map(inspection: Inspection, umap: bool) -> Section | None:
    values = inspection.cohort.values
    rows = quality.spaced(len(values), quality.MAPPED_SAMPLES)
    points = quality.components(values[rows], 30)
    if points.shape[1] < 2:
        return None
    blocks: list[Block] = []
    method = "PC"
    if umap and not find_spec("umap"):
        blocks = [
            Paragraph("These are principal components. For a UMAP, install:", small=True),
            Code(extras.install_command("umap")),
        ]
    elif umap and len(rows) >= MIN_UMAP_SAMPLES:
        waiting = track([points], "UMAP (the first one compiles for a minute)", 1)
        method, (points,) = "UMAP", [_umap(one, inspection.study.seed) for one in waiting]
    x, y = f"{method} 1", f"{method} 2"
    selection = _selection(len(values), quality.MAPPED_SAMPLES)
    tables = _by_group(inspection, rows, **{x: points[:, 0], y: points[:, 1]})
    plots = [
        figures.scatter(f"map-{at}", f"Coloured by {name}.{selection}", table, x, y, by="Group")
        for at, (name, table) in enumerate(tables, 1)
    ]
    advice = "Samples should gather by what they are, not by where or how they were measured."
    return Section("Map of the samples", [Paragraph(advice), Group(plots), *blocks])


def _umap(points: NDArray[Any], seed: int) -> NDArray[Any]:
    from scipy.spatial.distance import cdist

    model = extras.require("umap", "umap").UMAP(
        metric="precomputed", init=points[:, :2], min_dist=0.3, random_state=seed, n_jobs=1
    )
    # It warns of options that are not used here.
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(model.fit_transform(cdist(points, points)))


def _enriched(inspection: Inspection) -> Section | None:
    if inspection.types is None:
        return None
    table = quality.enriched(inspection.cohort.values, inspection.types)
    rule = (
        f"Found in at least {quality.ENRICHED_IN:.0%} of one type's samples and at most "
        f"{quality.ENRICHED_ELSEWHERE:.0%} of every other's, among types with "
        f"{quality.MIN_GROUP} samples."
    )
    if table.empty:
        return Section("Type-enriched features", [Paragraph(f"{rule} There are none.")])
    table["feature"] = np.array(inspection.cohort.features, object)[table["feature"]]
    table.columns = ["Type", "Feature", "Share of the type", "Largest share elsewhere"]
    counts = table["Type"].value_counts().reset_index(name="Features")
    listing = Folded("The features", [Table("enriched", "Type-enriched features.", table)])
    return Section("Type-enriched features", [Bars("enriched-counts", rule, counts), listing])


def _suspects(inspection: Inspection) -> Section:
    outliers, duplicates = inspection.outliers, inspection.duplicates
    assert outliers is not None and duplicates is not None
    blocks: list[Block] = []
    for name, table, headers, caption in (
        (
            "outliers",
            outliers,
            ["Sample", "Measure", "Value", "Usual"],
            f"Samples more than {quality.OUTLYING:g} robust standard deviations from others of "
            "their platform, site and type. They stay in the study unless you remove them.",
        ),
        (
            "duplicates",
            duplicates,
            ["Sample", "Repeats", "Pearson r", "Identical"],
            f"Samples whose standardised values correlate above {quality.DUPLICATE_R}.",
        ),
    ):
        named = {
            column: inspection.samples[table[column].to_numpy(int)]
            for column in table.columns.intersection(["row", "earlier"])
        }
        shown = Table(name, caption, table.assign(**named).set_axis(headers, axis=1))
        blocks.append(shown if len(table) else Paragraph(f"No {name} were found."))
    return Section("Outliers and duplicates", blocks)


def _readiness(findings: Sequence[Finding]) -> Section:
    mend = [finding.text for finding in findings if finding.blocks]
    look = [finding.text for finding in findings if not finding.blocks]
    if mend:
        blocks: list[Block] = [Verdict("alarm", "Not ready"), Heading("To mend"), Bullets(mend)]
    else:
        blocks = [Verdict("good", "Ready", "The files hold what the study needs.")]
    if look:
        blocks += [Heading("To look at"), Bullets(look)]
    return Section("Is the site ready?", blocks)
