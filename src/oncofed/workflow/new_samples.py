"""Read samples that a model is to be applied to, and refuse those that it cannot serve."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.cohort import Cohort
from oncofed.data.loading import sheet_for
from oncofed.data.matrix import Matrix
from oncofed.data.names import positions
from oncofed.data.reading import read_matrices
from oncofed.data.tables import name_of
from oncofed.errors import InputError
from oncofed.models.model import Model
from oncofed.models.preparation import Preparation

_WRONG_SCALE = 8  # times the training samples' magnitude, either way


def read_new_samples(
    model: Model,
    table: Any,
    *,
    platform: str | None = None,
    site: str | None = None,
    samples: Any = None,
    scale: Literal["linear", "log2"] | None = None,
    mapping: Any = None,
) -> Cohort:
    preparation, table = model.preparation, _path(table)
    platform = _platform(preparation, platform)
    if site is not None and site not in preparation.site_effects:
        known = ", ".join(preparation.site_effects) or "none"
        raise InputError(
            f"The model has no correction for site '{site}' (it has: {known}). For samples from "
            "a new site, leave --site out."
        )
    if not preparation.features:
        matrix = Matrix(np.zeros((0, 0), np.float32), [], [])
    elif table is None:
        raise InputError("This model needs a matrix of the samples' measurements.")
    else:
        matrix = read_matrices(
            table, features=preparation.features, scale=scale, mapping=_path(mapping)
        )
    names = np.array(matrix.samples, object)
    cohort = Cohort(
        values=matrix.values,
        features=matrix.features,
        sheet=_covariates(preparation, matrix.samples, _path(samples)),
        patients=names,
        platforms=np.full(len(names), platform, object),
        test=np.ones(len(names), bool),
        notes=matrix.notes,
    )
    if preparation.features:
        _check_coverage(model, cohort, name_of(table))
        _check_scale(preparation, cohort, name_of(table))
    return cohort


def values_present(preparation: Preparation, cohort: Cohort) -> tuple[NDArray[Any], float]:
    """How many of the model's features have a value in each sample, and how many usually do."""
    platform = preparation.platform_of(cohort)[0]
    known = pd.Index(cohort.features).isin(_of_platform(preparation, platform))
    return (~np.isnan(cohort.values) & known).sum(1), preparation.usual_values[platform]


def _path(table: Any) -> Any:
    if isinstance(table, dict):
        return {name: _path(one) for name, one in table.items()}
    return Path(table) if isinstance(table, str | PathLike) else table


def _platform(preparation: Preparation, platform: str | None) -> str:
    known = preparation.platforms
    if platform is None and len(known) == 1:
        return known[0]
    if platform is None or (position := positions([platform], known)[0]) < 0:
        if known == [""]:
            raise InputError("The model was trained without platforms. Leave --platform out.")
        raise InputError(f"Name the samples' platform with --platform: {', '.join(known)}.")
    return known[position]


def _of_platform(preparation: Preparation, platform: int) -> pd.Index:
    return pd.Index(preparation.features)[preparation.gain[platform] > 0]


def _check_coverage(model: Model, cohort: Cohort, where: str) -> None:
    wanted = _of_platform(model.preparation, model.preparation.platform_of(cohort)[0])
    found = wanted.isin(cohort.features)
    if found.sum() < model.min_coverage * len(wanted):
        raise InputError(
            f"{where} has only {found.sum()} of the model's {len(wanted)} features, and "
            f"{model.min_coverage:.0%} are needed. It lacks {', '.join(wanted[~found][:3])} and "
            "others. If it names features another way, give a table with --mapping."
        )


def _check_scale(preparation: Preparation, cohort: Cohort, where: str) -> None:
    usual = preparation.usual_magnitude[preparation.platform_of(cohort)[0]]
    some = np.arange(0, len(cohort), max(1, len(cohort) // 100))
    values = np.abs(cohort.values[some][:, pd.Index(cohort.features).isin(preparation.features)])
    values = values[values > 0]
    if not values.size or not usual:
        return
    magnitude = float(np.quantile(values, 0.9))
    if not usual / _WRONG_SCALE < magnitude < usual * _WRONG_SCALE:
        remedy = (
            "If they are linear intensities and the model's were log2, pass --scale linear."
            if magnitude > usual
            else "Give them in the units that the model was trained on."
        )
        raise InputError(
            f"{where} is on another scale than the model: its larger values are about "
            f"{magnitude:.3g}, those of the training samples about {usual:.3g}. {remedy}"
        )


def _covariates(preparation: Preparation, samples: list[str], table: Any) -> pd.DataFrame:
    columns = list(dict.fromkeys(covariate.column for covariate in preparation.covariates))
    if not columns:
        return pd.DataFrame(index=pd.Index(samples, name="sample_id"))
    if table is None:
        raise InputError(
            f"The model uses the covariates {', '.join(columns)}. Give a sheet with --samples."
        )
    return sheet_for(table, samples, columns)
