"""Apply a trained model to new samples."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from torch import Tensor

from oncofed.data.cohort import Cohort
from oncofed.data.writing import check_format, write_table
from oncofed.files import Place, refuse_existing
from oncofed.learning.task import task_of
from oncofed.models.model import Model
from oncofed.workflow.new_samples import read_new_samples, values_present

type ModelLike = Model | Place


def load_model(model: ModelLike) -> Model:
    return model if isinstance(model, Model) else Model.load(Path(model))


def predict(
    model: ModelLike,
    matrix: Any = None,
    out: Place | None = None,
    *,
    platform: str | None = None,
    site: str | None = None,
    samples: Any = None,
    structures: Any = None,
    drug_features: Any = None,
    scale: Literal["linear", "log2"] | None = None,
    mapping: Any = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Predict for a matrix: a file, a DataFrame, an AnnData, or a mapping of names to those.

    `samples` is a sheet with the model's covariates. `site` names the training site that
    measured the samples, for a model with batch correction. The table's `attrs["notes"]` say what
    reading dropped or merged, and which scale responses are in.
    """
    model = load_model(model)
    if out is not None:
        check_format(Path(out))
        refuse_existing(Path(out), overwrite)
    cohort = read_new_samples(
        model, matrix, platform=platform, site=site, samples=samples, scale=scale, mapping=mapping
    )
    prepared = model.preparation.apply(cohort, np.arange(len(cohort)), site)
    compounds = {"structures": structures, "drug_features": drug_features}
    answers = answers_for(model, cohort, prepared, _given(compounds))
    if out is not None:
        write_table(answers, Path(out))
    answers.attrs["notes"] = _notes(cohort, answers)
    return answers


def _notes(cohort: Cohort, answers: pd.DataFrame) -> list[str]:
    notes = [f"Reading the matrix: {what}: {count:,}." for what, count in cohort.notes.items()]
    if "metric" in answers:
        drugs = answers.groupby(["metric", "sensitive"])["drug"].nunique()
        notes += [
            f"Drugs on the scale of {metric}, where {end} is sensitive: {count:,}."
            for (metric, end), count in drugs.items()
        ]
    return notes


def _given(tables: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: Path(table) if isinstance(table, str | PathLike) else table
        for name, table in tables.items()
        if table is not None
    }


def answers_for(
    model: Model, cohort: Cohort, prepared: Tensor, compounds: Mapping[str, Any]
) -> pd.DataFrame:
    """The task's answers, with `abstain` and its `reason`, of which too few values is the first."""
    answers = task_of(model.outcome).answers(model, cohort, prepared, compounds)
    reasons = answers.pop("reason") if "reason" in answers else pd.Series("", answers.index)
    if model.preparation.features:
        present, usual = values_present(model.preparation, cohort)
        sparse = {
            sample: f"only {count} of the model's features have a value; {usual:.0f} is usual"
            for sample, count in zip(cohort.sheet.index, present, strict=True)
            if count < model.min_coverage * usual
        }
        reasons = answers["sample_id"].map(lambda sample: sparse.get(sample)).fillna(reasons)
    return answers.assign(abstain=(reasons != "").to_numpy(bool), reason=reasons)
