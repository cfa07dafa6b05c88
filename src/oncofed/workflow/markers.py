"""Explanations made where the data are: a site's own model, and single patients' values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from oncofed.data.cohort import Cohort
from oncofed.learning.examples import Examples
from oncofed.learning.explanation.topics import feature_names, feature_rows, study_topics
from oncofed.learning.explanation.totals import (
    BACKGROUND,
    WORK,
    explainer_for,
    shap_totals,
    shuffled,
)
from oncofed.learning.task import task_of
from oncofed.models.model import Model
from oncofed.models.tensors import array
from oncofed.report.explanation import beeswarm, explanation_blocks, terms_of
from oncofed.report.page import Block, Group, Heading, Paragraph, Section
from oncofed.study.schema import Study
from oncofed.training.markers import Explanation, interpret, overlap
from oncofed.training.results import Results

_SWARMS, _SWARM_FEATURES, _SWARM_SAMPLES = 24, 10, 100


def with_local_markers(
    results: Results, site: str, cohort: Cohort, study: Study, own: Model
) -> Results:
    """Compare the federated model's markers with those of one site: the one with most classes."""

    def breadth(name: str) -> tuple[int, int]:
        described = results.sites[name]
        return sum(map(bool, described.classes.values())), described.training or 0

    if "explanation" not in results.findings or site != max(results.sites, key=breadth):
        return results
    found = Explanation.model_validate(results.findings["explanation"])
    found = _compared(found, site, cohort, study, own)
    return results.replace(findings=results.findings | {"explanation": found.model_dump()})


def site_explanation(
    site: str, cohort: Cohort, study: Study, federated: Model, own: Model | None
) -> Section | None:
    """For a site's own report, which holds single samples' values and so must stay there."""
    examples = _training(federated, site, cohort, study)
    if not study.explain.enabled or not len(examples):
        return None
    found = _explained(federated, examples, study)
    if not found.topics:
        return None
    found = _compared(found, site, cohort, study, own) if own else found
    text = (
        "A SHAP value is a feature's part in one prediction. These are the federated model's, for "
        f"this site's training samples. {terms_of(study.task).mean}"
    )
    blocks = [
        Paragraph(text),
        *explanation_blocks(found, study.task),
        Heading("Sample by sample"),
        Group(list(_beeswarms(federated, examples, study, list(found.topics)[:_SWARMS]))),
    ]
    return Section("What the model relies on", blocks)


def _training(model: Model, site: str, cohort: Cohort, study: Study) -> Examples:
    return task_of(model.outcome).examples(
        cohort, study, lambda rows: model.preparation.apply(cohort, rows, site), test=False
    )


def _explained(model: Model, examples: Examples, study: Study) -> Explanation:
    topics = study_topics(model.outcome, study.explain.drugs)
    totals = shap_totals(model, examples, topics)
    return interpret(model, topics, totals, study.explain, study.policy.min_count)


def _compared(
    found: Explanation, site: str, cohort: Cohort, study: Study, own: Model
) -> Explanation:
    local = _explained(own, _training(own, site, cohort, study), study)
    if study.task == "classification" and len(local.topics) < 2:
        return found  # a model of one class has nothing to tell it from
    return found.replace(local_site=site, overlap=overlap(found, local))


def _beeswarms(model: Model, examples: Examples, study: Study, names: list[str]) -> Iterator[Block]:
    explainer, order = explainer_for(model, examples), shuffled(examples)
    topics = [one for one in study_topics(model.outcome, study.explain.drugs) if one.name in names]
    affordable = 10 * WORK / (len(topics) * BACKGROUND * explainer.path_cost(topics[0]))
    count = int(np.clip(affordable, 10, _SWARM_SAMPLES))
    features = np.array(feature_names(model), object)
    for number, topic in enumerate(topics, 1):
        member = topic.members(examples)[order]
        # A class is shown against the others, even if it is rare.
        others = order[~member][: count // 2 if topic.label is not None else 0]
        chosen = torch.cat([order[member][: count - len(others)], others])
        rows = feature_rows(model.outcome, examples.inputs, chosen)
        values = array(explainer.values(topic, rows, BACKGROUND))
        best = np.argsort(-np.abs(values).mean(0), kind="stable")[:_SWARM_FEATURES]
        table = {
            "Feature": features[best].repeat(len(rows)),
            "SHAP value": values[:, best].T.ravel(),
            "Level": array(rows)[:, best].T.ravel(),
        }
        yield beeswarm(f"beeswarm-{number}-{topic.name}", topic.name, pd.DataFrame(table))
