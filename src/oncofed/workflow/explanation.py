"""The reasons for one new sample's prediction."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch

from oncofed.data.cohort import Cohort
from oncofed.data.gene_lists import by_symbol
from oncofed.data.names import positions
from oncofed.data.writing import check_format, write_table
from oncofed.errors import InputError
from oncofed.files import Place, refuse_existing
from oncofed.learning.explanation.gradients import Explainer
from oncofed.learning.explanation.topics import Topic, all_topics, descriptors_of
from oncofed.models.model import Model
from oncofed.models.tensors import array, tensor
from oncofed.workflow.new_samples import read_new_samples
from oncofed.workflow.prediction import ModelLike, answers_for, load_model


def explain(
    model: ModelLike,
    matrix: Any,
    out: Place | None = None,
    *,
    sample: str | None = None,
    of: str | None = None,
    symbols: Any = None,
    platform: str | None = None,
    site: str | None = None,
    samples: Any = None,
    scale: Literal["linear", "log2"] | None = None,
    mapping: Any = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Each feature's SHAP value for one sample, the largest first.

    `of` is the class or drug to explain: by default the predicted class, or the first-ranked drug.
    The values add up to the sample's `output` less the `baseline` of the average training sample.
    Those two, `sample`, `of` and `predict`'s `reason` to abstain are in the table's `attrs`.
    """
    model = load_model(model)
    if descriptors_of(model.outcome):
        raise InputError(
            "This model scores compounds, not samples. The descriptors that it relies on are in "
            "its study's report."
        )
    if out is not None:
        check_format(Path(out))
        refuse_existing(Path(out), overwrite)
    cohort = read_new_samples(
        model, matrix, platform=platform, site=site, samples=samples, scale=scale, mapping=mapping
    )
    cohort, preparation = _only(cohort, sample), model.preparation
    row = preparation.apply(cohort, np.arange(1), site)
    answer = answers_for(model, cohort, row, {}).iloc[0]
    topic = _topic(model, of or answer.get("drug", answer["prediction"]), of is not None)
    # A model that has no average was trained without explanations; zero is then the nearest.
    average = torch.zeros_like(row) if model.average is None else tensor(model.average)[None]
    explainer = Explainer(model, average)
    covariates = preparation.inputs[len(preparation.features) :]
    symbols = Path(symbols) if isinstance(symbols, str | PathLike) else symbols
    own = dict(zip(cohort.features, cohort.values[0], strict=True))
    own |= {one.name: one.standardised(cohort.sheet)[0] for one in preparation.covariates}
    table = pd.DataFrame(
        {
            "feature": preparation.inputs,
            "symbol": by_symbol(preparation.features, symbols) + covariates,
            "missing": np.isnan([own.get(name, np.nan) for name in preparation.inputs]),
            "level": array(row - average)[0],
            "shap": array(explainer.values(topic, row))[0],
        }
    ).sort_values("shap", key=abs, ascending=False, kind="stable", ignore_index=True)
    output, baseline = explainer.outputs(topic, torch.cat([row, average])).tolist()
    table.attrs = {
        "sample": cohort.sheet.index[0],
        "of": topic.name,
        "output": output,
        "baseline": baseline,
        "reason": answer["reason"],
    }
    if out is not None:
        write_table(table, Path(out))
    return table


def _only(cohort: Cohort, sample: str | None) -> Cohort:
    names = cohort.sheet.index
    if sample is None and len(names) == 1:
        return cohort
    if sample not in names:
        problem = f"has {len(names)} samples" if sample is None else f"has no sample '{sample}'"
        raise InputError(f"The matrix {problem}. Name one with --sample, such as '{names[0]}'.")
    return cohort.take(np.asarray(names == sample))


def _topic(model: Model, name: object, asked: bool) -> Topic:
    topics = all_topics(model.outcome)
    if len(topics) == 1 and not asked:
        return topics[0]
    names = [topic.name for topic in topics]
    if (at := positions([str(name)], names)[0]) < 0:
        more = ", ..." if len(names) > 25 else "."
        raise InputError(f"The model knows no '{name}'. It has: {', '.join(names[:25])}{more}")
    return topics[at]
