"""Dealing training patients into validation folds, class by class."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.keys import uniform
from oncofed.models.tensors import tensor
from oncofed.records import Array
from oncofed.site.operations.gradients import fits
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study

LOTS = 120


class CountLots(Request):
    """How many training patients of each class drew each of 120 random lots."""

    release = Release.SUM

    @classmethod
    def allowance(cls, study: Study) -> int:
        return fits(study)

    def perform(self, site: Workspace) -> dict[str, Any]:
        stratum, lot, strata = _lots(site)
        _, firsts = np.unique(site.training().units, return_index=True)
        counts = np.zeros((strata, LOTS), np.int64)
        np.add.at(counts, (stratum[firsts], lot[firsts]), 1)
        return {"patients": counts}


class AssignFolds(Request):
    """The site learns which lots form which validation fold."""

    release = Release.STAYS
    places: Array
    """Strata x lots."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return fits(study)

    def perform(self, site: Workspace) -> None:
        stratum, lot, _ = _lots(site)
        site.kept["training"] = replace(site.training(), places=tensor(self.places[stratum, lot]))


def _lots(site: Workspace) -> tuple[NDArray[Any], NDArray[Any], int]:
    examples = site.training()
    stratum, strata = site.task.strata(examples)
    # A patient with samples of two classes stays in one fold.
    stratum = pd.Series(stratum).groupby(examples.units).transform("min").to_numpy()
    lot = (uniform(examples.units, site.study.seed, "validation") * LOTS).astype(np.int64)
    return stratum, lot, strata
