"""Sums that separate a site's or a platform's effect from the classes' effects."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from oncofed.data.keys import keys_of
from oncofed.data.names import positions
from oncofed.errors import Refusal
from oncofed.learning.tasks.classification import Classification
from oncofed.models.preparation import Preparation
from oncofed.models.tensors import DEVICE, array, tensor
from oncofed.records import Array
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study


class ClassesByPlatform(Request):
    """How many training samples of each class each platform has."""

    release = Release.SUM
    platforms: list[str]

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.task == "classification")

    def perform(self, site: Workspace) -> dict[str, Any]:
        rows, _ = site.training_rows()
        counts = np.zeros((len(self.platforms), site.task.width), np.int64)
        platform = np.array(positions(site.cohort.platforms[rows], self.platforms), np.int64)
        np.add.at(counts, (platform, _truth(site)[rows]), 1)
        return {"samples": counts}


class _OfClasses(Request):
    preparation: Preparation

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.features.correct_sites)

    def sums(self, site: Workspace) -> tuple[Tensor, Tensor, Tensor]:
        """Classes x features: the count and the sum of values, and patients with a value."""
        rows, _ = site.training_rows()
        truth = tensor(_truth(site)[rows])
        first = np.zeros(len(rows))
        first[np.unique(keys_of(site.cohort.patients[rows]), return_index=True)[1]] = 1
        shape = 3, site.task.width, len(self.preparation.features)
        count, total, patients = torch.zeros(shape, dtype=torch.float64, device=DEVICE)
        for part, z in self.preparation.standardised(site.cohort, rows):
            seen = (~z.isnan()).double()
            count.index_add_(0, truth[part], seen)
            total.index_add_(0, truth[part], z.nan_to_num().double())
            patients.index_add_(0, truth[part], seen * tensor(first[part])[:, None])
        return count, total, patients


class CountByClass(_OfClasses):
    """For batch correction: how many training patients of each class have each feature."""

    release = Release.SUM

    def perform(self, site: Workspace) -> dict[str, Any]:
        return {"patients": self.sums(site)[2].long()}


class ClassContrasts(_OfClasses):
    """For batch correction: each feature's differences between classes within the site."""

    release = Release.SUM
    usable: Array

    def perform(self, site: Workspace) -> dict[str, Any]:
        count, total, _ = (sums.T * tensor(self.usable).T for sums in self.sums(site))
        share = count / count.sum(1, keepdim=True).clamp_min(1)
        # The normal equations of value = class + site, with the site's own term eliminated.
        left = torch.diag_embed(count) - count[:, :, None] * share[:, None, :]
        return {"left": left.float(), "right": (total - share * total.sum(1, keepdim=True)).float()}


class SiteEffect(_OfClasses):
    """For batch correction: the site's mean of each feature that enough of its patients have,
    less the classes' effects."""

    release = Release.DISCLOSURE
    usable: Array
    class_effects: Array

    def perform(self, site: Workspace) -> dict[str, Any]:
        count, total, patients = (sums * tensor(self.usable) for sums in self.sums(site))
        effect = (total - count * tensor(self.class_effects)).sum(0) / count.sum(0)
        enough = array(patients.sum(0) >= site.policy.min_count)
        return {"effect": np.ma.array(array(effect), mask=~enough).tolist()}


def _truth(site: Workspace) -> Any:
    if not isinstance(site.task, Classification):
        raise Refusal("Only a classification study has classes to set batches against.")
    return site.task.truth(site.cohort)
