"""A site's SHAP totals, within a bounded amount of work."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from oncofed.data.keys import uniform
from oncofed.learning.examples import Examples
from oncofed.learning.explanation.gradients import Explainer
from oncofed.learning.explanation.topics import Topic, feature_names, feature_rows, feature_sums
from oncofed.models.model import Model
from oncofed.models.tensors import array, tensor
from oncofed.records import Arrays

BACKGROUND = 32
WORK = 2e10  # multiplications at one site, about
_FEWEST, _MOST = 32, 1024  # examples of one topic at one site
_PATHS, _DRAWS = 256, 4  # enough paths for a topic, and for each example of a large one


def shuffled(examples: Examples) -> Tensor:
    return tensor(np.argsort(uniform(examples.keys, 0, "explanation"), kind="stable"))


def explainer_for(model: Model, examples: Examples) -> Explainer:
    """The background is some of these examples, moved so that their mean is the consortium's.

    Unmoved, a site with one cancer would compare that cancer with itself and find no marker.
    """
    rows = feature_rows(model.outcome, examples.inputs, shuffled(examples)[:BACKGROUND])
    if model.average is None:
        average = feature_sums(model.outcome, examples.inputs) / len(examples)
    else:
        average = tensor(model.average)
    return Explainer(model, rows - rows.mean(0) + average)


def shap_totals(model: Model, examples: Examples, topics: Sequence[Topic]) -> Arrays:
    """By topic: sums of `shap` values and of each feature's `level` above the background's mean,
    over `count` examples. Where only some were `explained`, they are moved to the mean of all."""
    shap, level = np.zeros((2, len(topics), len(feature_names(model))), np.float32)
    count, explained = np.zeros((2, len(topics)), np.int64)
    totals: Arrays = {"shap": shap, "level": level, "count": count, "explained": explained}
    if not len(examples):
        return totals
    explainer, order = explainer_for(model, examples), shuffled(examples)
    members = [order[topic.members(examples)[order]] for topic in topics]
    share = WORK / max(1, sum(len(chosen) > 0 for chosen in members))
    path_cost, average = explainer.path_cost(topics[0]), explainer.background.mean(0)
    row_cost = path_cost + (0 if explainer.entry is None else 2 * explainer.entry.numel())
    for at, (topic, chosen) in enumerate(zip(topics, members, strict=True)):
        if not len(chosen):
            continue
        # The default network is nearly linear within a class, whose exact mean then says most.
        by_mean = topic.label is not None and model.network.kind == "shallow"
        most = share // row_cost // (20 if by_mean else 1)
        some = chosen[: int(np.clip(most, _FEWEST, _MOST))]
        rows = feature_rows(model.outcome, examples.inputs, some)
        if len(some) < len(chosen):
            # Unmoved, their difference from a sum over everyone could also expose the others.
            everyone = feature_sums(model.outcome, examples.inputs.take(chosen))
            rows += everyone / len(chosen) - rows.mean(0)
        paths = min(max(_PATHS, _DRAWS * len(rows)), max(_FEWEST, share // path_cost))
        total, signs = explainer.total(topic, rows, int(np.ceil(paths / len(rows))))
        both = torch.stack([total, signs @ rows - signs.sum() * average])
        shap[at], level[at] = array(both) * (len(chosen) / len(rows))
        count[at], explained[at] = len(chosen), len(rows)
    return totals
