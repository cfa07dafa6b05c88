"""The sums of the heterogeneity check."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from oncofed.learning import heterogeneity
from oncofed.learning.examples import Examples
from oncofed.learning.task import Objective
from oncofed.models.tensors import array, tensor
from oncofed.records import Arrays
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study

MOST_DIRECTIONS = 32


class SiteDifferences(Request):
    """Along a few random directions, the sums and spread of training patients' measurements,
    outcomes and drugs, and how far the site's mean lies from the consortium's."""

    release = Release.SUM
    directions: int = Field(ge=1, le=MOST_DIRECTIONS)
    centres: Arrays | None = None
    """By aspect, the consortium's mean. The first request, which finds them, has none."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 2

    def perform(self, site: Workspace) -> dict[str, Any]:
        examples = site.training()
        sums: Arrays = {}
        for aspect, values in self._aspects(site, examples).items():
            z = _unit_means(values, examples)
            if self.centres is None:
                found = heterogeneity.totals(z)
            else:
                found = heterogeneity.spreads(z, self.centres[aspect])
            sums |= {f"{aspect}/{name}": value for name, value in found.items()}
        return sums

    def _aspects(self, site: Workspace, examples: Examples) -> dict[str, Tensor]:
        """Each has a row for each example."""
        inputs, drugs, aspects = examples.inputs, site.task.outcome.names.get("drugs"), {}

        def narrowed(table: Tensor) -> Tensor:
            wide = table.shape[1] > self.directions
            return table @ self._basis(site, table.shape[1]) if wide else table

        if inputs.samples.shape[1]:
            samples = narrowed(inputs.samples)
            aspects["measurements"] = samples if inputs.rows is None else samples[inputs.rows]
        # A Cox model stratified by site gives each site its own baseline, and so its own mean.
        if site.study.task != "survival":
            aspects["outcomes"] = narrowed(_surprise(site, examples))
        if drugs:
            aspects["drugs"] = self._basis(site, len(drugs))[inputs.drugs]
        elif inputs.descriptors is not None:
            aspects["drugs"] = narrowed(inputs.descriptors)[inputs.drugs]
        return aspects

    def _basis(self, site: Workspace, width: int) -> Tensor:
        """Random directions keep shares of variance, roughly. Every site draws the same."""
        random = np.random.default_rng(site.study.seed)
        return tensor(random.standard_normal((width, self.directions), np.float32) * width**-0.5)


def _surprise(site: Workspace, examples: Examples) -> Tensor:
    """The loss's gradient at the naive baseline: a class, or a response less its drug's mean."""
    naive = site.task.naive(examples.inputs.samples.shape[1])
    outputs = naive.outputs(examples.inputs)[None].clone().requires_grad_()
    everyone = torch.ones(outputs.shape[:2], dtype=torch.bool, device=outputs.device)
    loss = site.task.loss(outputs, examples, everyone, Objective())
    return torch.autograd.grad(loss.sum(), outputs)[0][0]


def _unit_means(values: Tensor, examples: Examples) -> NDArray[Any]:
    _, unit, counts = np.unique(examples.units, return_inverse=True, return_counts=True)
    sums = values.new_zeros(len(counts), values.shape[1], dtype=torch.float64)
    return np.asarray(array(sums.index_add_(0, tensor(unit), values.double())) / counts[:, None])
