"""What the model relies on: markers and pathways, from the sites' SHAP totals."""

import numpy as np

from oncofed.data.drugs.names import drug_positions
from oncofed.data.gene_lists import read_gene_sets
from oncofed.data.tables import read_table
from oncofed.errors import InputError
from oncofed.extras import require
from oncofed.learning.explanation.topics import study_topics
from oncofed.models.model import Model, Outcome
from oncofed.records import Json
from oncofed.site.operations.explanation import AverageSample, ShapTotals
from oncofed.study.schema import Study
from oncofed.training.consortium import Consortium
from oncofed.training.markers import interpret


def check(study: Study, outcome: Outcome) -> None:
    """Find a fault in `[explain]` before the training, not after it."""
    if not ShapTotals.permitted(study):
        return
    settings = study.explain
    for path in settings.gene_sets:
        require("gseapy", "pathways")
        read_gene_sets(path)
    for table in (settings.symbols, settings.targets):
        if table is not None:
            read_table(table)
    known = drug_positions(settings.drugs, outcome.names.get("drugs", [])).tolist()
    if -1 in known:
        raise InputError(
            f"explain.drugs: the study has no drug '{settings.drugs[known.index(-1)]}'. Spell it "
            "as the responses do."
        )


def with_average(consortium: Consortium, model: Model) -> Model:
    if not AverageSample.permitted(consortium.study):
        return model
    sums = consortium.federation.sum(AverageSample())
    return model.replace(average=(sums["sums"] / sums["count"]).astype(np.float32))


def analyse(consortium: Consortium, model: Model) -> Json | None:
    study = consortium.study
    if not ShapTotals.permitted(study):
        return None
    totals = consortium.federation.sum(ShapTotals())
    topics = study_topics(model.outcome, study.explain.drugs)
    found = interpret(model, topics, totals, study.explain, study.policy.min_count)
    return found.model_dump(mode="json")
