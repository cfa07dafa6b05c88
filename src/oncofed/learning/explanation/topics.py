"""What is explained in each task, and in terms of which features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oncofed.data.drugs.names import drug_positions
from oncofed.data.drugs.waterfall import CLASSES
from oncofed.learning.examples import Examples
from oncofed.models.inputs import Inputs
from oncofed.models.model import Model, Outcome
from oncofed.models.tensors import DEVICE, tensor

MOST_DRUGS = 24


class Topic(NamedTuple):
    """One number that a network gives: a class's logit, a drug's sensitivity, or a log hazard."""

    name: str
    reading: list[float]
    """The weights that turn the network's outputs into that number."""
    label: int | None = None
    drug: int | None = None

    def members(self, examples: Examples) -> Tensor:
        """A mask of the examples that its totals are over."""
        if self.label is not None:
            return examples.targets == self.label
        if self.drug is not None:
            assert examples.inputs.drugs is not None
            return examples.inputs.drugs == self.drug
        return torch.ones(len(examples), dtype=torch.bool, device=DEVICE)


def all_topics(outcome: Outcome) -> list[Topic]:
    if outcome.task == "classification":
        classes = outcome.names["classes"]
        readings = np.eye(len(classes)).tolist()
        return [Topic(name, readings[at], label=at) for at, name in enumerate(classes)]
    if outcome.task == "survival":
        return [Topic("Risk", [1])]
    ends = {"sensitive": 1.0, "resistant": -1.0}
    reading = [1.0] if outcome.task == "drug-response" else [ends.get(one, 0) for one in CLASSES]
    drugs = [Topic(name, reading, drug=at) for at, name in enumerate(outcome.names["drugs"])]
    return drugs or [Topic("Sensitivity", reading)]


def study_topics(outcome: Outcome, drugs: Sequence[str]) -> list[Topic]:
    """All classes, but of hundreds of drugs only those named, or the best measured."""
    topics = all_topics(outcome)
    if topics[0].drug is None:
        return topics
    chosen = [at for at in drug_positions(drugs, outcome.names["drugs"]).tolist() if at >= 0]
    responses = outcome.values["count"].sum(0)[: len(topics)]
    chosen = chosen or np.argsort(-responses, kind="stable")[:MOST_DRUGS].tolist()
    return [topics[at] for at in sorted(set(chosen))]


def descriptors_of(outcome: Outcome) -> list[str]:
    """A model of unlisted compounds is also explained by their descriptors."""
    names = outcome.names
    return [] if names.get("drugs") else names.get("descriptors", [])


def feature_names(model: Model) -> list[str]:
    return model.preparation.inputs + descriptors_of(model.outcome)


def feature_rows(outcome: Outcome, inputs: Inputs, chosen: Tensor) -> Tensor:
    """The examples at these positions x `feature_names`."""
    if inputs.rows is None or inputs.drugs is None:
        return inputs.samples[chosen]
    values = inputs.samples[inputs.rows[chosen]]
    if inputs.descriptors is None or not descriptors_of(outcome):
        return values
    return torch.cat([values, inputs.descriptors[inputs.drugs[chosen]]], dim=1)


def feature_sums(outcome: Outcome, inputs: Inputs) -> Tensor:
    """The sum of every example's `feature_rows`, without forming them."""
    if inputs.rows is None or inputs.drugs is None:
        return inputs.samples.sum(0)
    tables = [(inputs.rows, inputs.samples)]
    if inputs.descriptors is not None and descriptors_of(outcome):
        tables.append((inputs.drugs, inputs.descriptors))
    return torch.cat([at.bincount(minlength=len(table)).float() @ table for at, table in tables])


def as_inputs(outcome: Outcome, topic: Topic, rows: Tensor) -> Inputs:
    """The inverse of `feature_rows`."""
    if not outcome.task.startswith("drug"):
        return Inputs(rows)
    each = torch.arange(len(rows), device=DEVICE)
    if topic.drug is None:
        samples, table = rows.tensor_split([rows.shape[1] - len(descriptors_of(outcome))], dim=1)
        return Inputs(samples, each, each, table, each * 0)
    listed = outcome.values["descriptors"] if outcome.names["descriptors"] else None
    described = None if listed is None else tensor(listed)
    return Inputs(rows, each, each * 0 + topic.drug, described, each * 0)
