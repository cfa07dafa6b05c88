"""Statistics of features and covariates over training samples."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from oncofed.data.keys import keys_of
from oncofed.data.names import distinct, label_key
from oncofed.data.tables import numbers
from oncofed.errors import InputError
from oncofed.models.covariates import Covariate
from oncofed.models.preparation import Preparation
from oncofed.models.tensors import DEVICE, tensor
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study


class CountFeatures(Request):
    """For each platform and feature, how many training samples measure it, how many have a value,
    and how many patients those are."""

    release = Release.SUM
    features: list[str]
    platforms: list[str]

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 1

    def perform(self, site: Workspace) -> dict[str, Any]:
        cohort, (rows, weights) = site.cohort, site.training_rows()
        platform = Preparation.unscaled([], self.platforms).platform_of(cohort)[rows]
        patients = keys_of(cohort.patients[rows])
        counts = np.zeros((3, len(self.platforms), len(cohort.features) + 1), np.int64)
        for at in np.unique(platform):
            mine = np.flatnonzero(platform == at)
            mine = mine[np.argsort(patients[mine], kind="stable")]
            seen = np.empty((len(mine), len(cohort.features)), bool)
            for start in range(0, len(mine), 256):
                block = cohort.values[rows[mine[start : start + 256]]]
                np.equal(block, block, out=seen[start : start + 256])
            weight = weights[mine]
            counts[0, at, :-1] = (
                weight.sum()
                if cohort.measured is None
                else _weighted_count(cohort.measured[rows[mine]], weight)
            )
            counts[1, at, :-1] = _weighted_count(seen, weight)
            _, firsts = np.unique(patients[mine], return_index=True)
            by_patient = seen if len(firsts) == len(mine) else np.logical_or.reduceat(seen, firsts)
            counts[2, at, :-1] = by_patient.sum(0, dtype=np.int32)
        # Position -1, a feature that this site lacks, reads the last column's zeros.
        measured, observed, with_value = counts[
            ..., pd.Index(cohort.features).get_indexer(self.features)
        ]
        samples = np.bincount(platform, weights, len(self.platforms)).astype(np.int64)
        return {
            "samples": samples,
            "measured": measured,
            "observed": observed,
            "patients": with_value,
        }


def _weighted_count(mask: Any, weights: Any) -> Any:
    return (
        mask.sum(0, dtype=np.int32) if (weights == 1).all() else np.einsum("n,np->p", weights, mask)
    )


class Moments(Request):
    """For each platform and feature, the sum and the sum of squares of training values."""

    release = Release.SUM
    preparation: Preparation

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 3

    def perform(self, site: Workspace) -> dict[str, Any]:
        preparation, (rows, _) = self.preparation, site.training_rows()
        weights = _weights_by_platform(site, preparation)
        sums = torch.zeros(2, *preparation.centre.shape, dtype=torch.float64, device=DEVICE)
        for part, z in preparation.standardised(site.cohort, rows):
            values = z.nan_to_num_().double()
            sums[0] += weights[:, part] @ values
            sums[1] += weights[:, part] @ values.square_()
        return {"sum": sums[0], "squares": sums[1]}


class Levels(Request):
    """For each platform, the sum and the sum of squares of the training samples' overall levels."""

    release = Release.SUM
    preparation: Preparation

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.features.normalise == "auto")

    def perform(self, site: Workspace) -> dict[str, Any]:
        preparation, (rows, _) = self.preparation, site.training_rows()
        platform = tensor(preparation.platform_of(site.cohort)[rows])
        levels = torch.zeros(len(rows), dtype=torch.float64, device=DEVICE)
        for part, values in preparation.blocks(site.cohort, rows):
            levels[part] = preparation.levels(values, platform[part])
        weights = _weights_by_platform(site, preparation)
        return {"sum": weights @ levels, "squares": weights @ levels**2}


def _weights_by_platform(site: Workspace, preparation: Preparation) -> torch.Tensor:
    rows, weights = site.training_rows()
    platform = preparation.platform_of(site.cohort)[rows]
    return tensor((platform == np.arange(len(preparation.platforms))[:, None]) * weights)


class Categories(Request):
    """For each covariate and subgroup column, whether it holds numbers, and the names of the
    categories that enough of the site's patients share."""

    release = Release.DISCLOSURE
    test: bool

    @classmethod
    def allowance(cls, study: Study) -> int:
        return bool(study.covariates) + bool(study.evaluation.subgroups)

    def perform(self, site: Workspace) -> dict[str, Any]:
        cohort, study = site.cohort, site.study
        rows = np.arange(len(cohort)) if self.test else site.training_rows()[0]
        described = {}
        for column in study.evaluation.subgroups if self.test else study.covariates:
            cells = cohort.sheet[column].iloc[rows]
            numeric = not self.test and _numeric(cells)
            patients = pd.Series(cohort.patients[rows], cells.index)
            sizes = patients.groupby(cells.map(label_key, na_action="ignore").to_numpy()).nunique()
            common = sizes.index[sizes >= site.policy.min_count]
            levels = [] if numeric else distinct(cells.dropna())
            described[column] = {
                "numeric": numeric,
                "levels": [level for level in levels if label_key(level) in common],
            }
        return described


def _numeric(cells: pd.Series) -> bool:
    """A column of mostly numbers is numeric, so that stray text in it is an error."""
    filled = cells.dropna()
    if not len(filled) or filled.str.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?").mean() < 0.5:
        return False
    try:
        numbers(cells, "The sample sheet")
    except InputError as error:
        raise InputError(f"A covariate is partly numbers and partly text. {error}") from None
    return True


class CovariateMoments(Request):
    """For each clinical covariate, the count, sum and sum of squares of training values."""

    release = Release.SUM
    covariates: list[Covariate]
    counts_only: bool

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 2 * bool(study.covariates)

    def perform(self, site: Workspace) -> dict[str, Any]:
        rows, weights = site.training_rows()
        sheet = site.cohort.sheet.iloc[rows][list(site.study.covariates)]
        values = np.column_stack([covariate.standardised(sheet) for covariate in self.covariates])
        seen, values = ~np.isnan(values), np.nan_to_num(values)
        if self.counts_only:
            by_patient = pd.DataFrame(seen).groupby(site.cohort.patients[rows]).any()
            return {"patients": by_patient.sum().to_numpy(np.int64)}
        return {"count": weights @ seen, "sum": weights @ values, "squares": weights @ values**2}


class Prepare(Request):
    """The site receives the consortium's feature list and scaling."""

    release = Release.STAYS
    preparation: Preparation

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 1

    def perform(self, site: Workspace) -> None:
        site.preparation = self.preparation
        site.kept.clear()
