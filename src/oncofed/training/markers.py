"""From SHAP totals to markers, pathways and targets, and their overlap between two models.

A marker is a feature whose mean SHAP value is positive. It may speak for a class by being high in
it or by being low, so the ranking signs it by its level: the high markers are the top of the
list, and the low ones the bottom.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from oncofed.data.gene_lists import by_symbol, genes_of, read_gene_list
from oncofed.errors import InputError
from oncofed.learning.explanation.topics import Topic, feature_names
from oncofed.models.model import Model
from oncofed.records import Arrays, Record
from oncofed.study.explanation import Explain
from oncofed.training.pathways import Collection, Pathway

LIST_LENGTH = 200


class Markers(Record):
    """One end of a ranking, the strongest first."""

    features: list[str]
    symbols: list[str]
    shap: list[float]
    pathways: list[Pathway] = []


class Ends(Record):
    high: Markers
    low: Markers


class Overlap(Record):
    """Two models' lists for one topic. An entry is shared if it is at the same end in both."""

    markers: tuple[int, int, int]
    """Shared, of the federated model, and of the local one."""
    pathways: tuple[int, int, int]


class Explanation(Record):
    topics: dict[str, Ends]
    list_length: int
    explained: int
    """How many of the `examples` were explained."""
    examples: int
    collections: dict[str, int] = {}
    """By GMT file, the sets that were tested."""
    gsva: dict[str, list[float]] = {}
    targets: dict[str, list[float] | None] = {}
    """Signed scores by topic; None for a gene that is not a feature."""
    notes: list[str] = []
    local_site: str | None = None
    overlap: dict[str, Overlap] = {}


def interpret(
    model: Model, topics: Sequence[Topic], totals: Arrays, settings: Explain, fewest: int
) -> Explanation:
    """Topics with under `fewest` examples are left out."""
    kept = totals["count"] >= fewest
    names = [topic.name for topic, keep in zip(topics, kept, strict=True) if keep]
    shap = totals["shap"][kept].astype(float) / totals["count"][kept, None]
    scores = shap.clip(0) * np.sign(totals["level"][kept])
    features, measured, notes = feature_names(model), model.preparation.features, []
    try:
        genes = by_symbol(measured, settings.symbols)
    except InputError as error:  # a trained model is worth more than its markers' names
        genes, notes = measured, [f"Features keep their own names: {error}"]
    symbols = np.array(genes + features[len(genes) :], object)
    collections = [Collection(path, genes) for path in settings.gene_sets if genes]
    length = int(np.clip(len(features) // 4, min(10, len(features)), LIST_LENGTH))

    def end(signed: np.ndarray) -> Markers:
        best = np.argsort(-signed, kind="stable")[: min(length, int((signed > 0).sum()))]
        found = symbols[best].tolist()
        return Markers(
            features=[features[at] for at in best],
            symbols=found,
            shap=_rounded(signed[best]),
            pathways=[one for sets in collections for one in sets.over_represented(found)],
        )

    explanation = Explanation(
        topics={
            name: Ends(high=end(row), low=end(-row))
            for name, row in zip(names, scores, strict=True)
        },
        list_length=length,
        explained=totals["explained"][kept].sum(),
        examples=totals["count"][kept].sum(),
        collections={sets.name: len(sets.sets) for sets in collections},
        notes=notes,
    )
    if not names or not (collections or settings.targets is not None):
        return explanation
    by_gene = _strongest(pd.DataFrame(scores.T[: len(genes)], genes))
    return explanation.replace(
        gsva=dict(collections[0].gsva(by_gene)) if collections and len(names) > 1 else {},
        targets={} if settings.targets is None else _targets(by_gene, settings.targets),
    )


def overlap(federated: Explanation, local: Explanation) -> dict[str, Overlap]:
    def markers(ends: Ends) -> set[object]:
        return {(side, feature) for side, own in ends for feature in own.features}

    def pathways(ends: Ends) -> set[object]:
        return {(side, one.collection, one.name) for side, own in ends for one in own.pathways}

    def counts(ours: set[object], theirs: set[object]) -> tuple[int, int, int]:
        return len(ours & theirs), len(ours), len(theirs)

    return {
        name: Overlap(
            markers=counts(markers(ends), markers(local.topics[name])),
            pathways=counts(pathways(ends), pathways(local.topics[name])),
        )
        for name, ends in federated.topics.items()
        if name in local.topics
    }


def _strongest(scores: pd.DataFrame) -> pd.DataFrame:
    """Where features share a name, each topic takes the strongest of them."""
    most, least = scores.groupby(level=0).max(), scores.groupby(level=0).min()
    return most.where(most >= -least, least)


def _targets(scores: pd.DataFrame, table: object) -> dict[str, list[float] | None]:
    genes = scores.index.to_series().map(genes_of).explode()
    by_gene = _strongest(scores.loc[genes.index].set_axis(genes.to_numpy()))
    return {
        gene: _rounded(by_gene.loc[gene].to_numpy()) if gene in by_gene.index else None
        for gene in read_gene_list(table, set(by_gene.index))
    }


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value + 0.0:.4g}") for value in values.tolist()]
