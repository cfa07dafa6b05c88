"""What training samples look like, and how strange validation samples seem beside them.

The reference is fitted on one part of the training patients and its threshold is set on the rest.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cosine_similarity, one_hot

from oncofed.data.keys import Keys, uniform
from oncofed.learning.histograms import counted
from oncofed.models.discriminant import Discriminant
from oncofed.models.tensors import array, tensor
from oncofed.models.trust import Familiarity
from oncofed.records import Array
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study


class _Tissue(NamedTuple):
    """The site's training samples, once each."""

    prepared: Tensor
    classes: NDArray[Any]
    patients: Keys
    places: NDArray[Any]


def _tissue(site: Workspace) -> _Tissue:
    examples = site.training()
    prepared, patients, places = examples.inputs.samples, examples.units, array(examples.places)
    if examples.inputs.rows is not None:
        # Places belong to responses, which some recipes impute and keep out of validation.
        rows, first = np.unique(array(examples.inputs.rows), return_index=True)
        prepared, patients = prepared[tensor(rows)], patients[first]
        places = uniform(patients, site.study.seed, "validation")
    has_classes = site.study.task == "classification"
    classes = array(examples.targets) if has_classes else np.zeros(len(patients), np.int64)
    return _Tissue(prepared, classes, patients, places)


class _OfTissue(Request):
    release = Release.SUM

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.hold_out == "samples")


class CountHeldOut(_OfTissue):
    """For each class, how many training patients the validation folds hold."""

    cuts: Array
    """Places. The patients below each are counted."""
    classes: int

    def perform(self, site: Workspace) -> dict[str, Any]:
        tissue = _tissue(site)
        counts = np.zeros((self.classes, len(self.cuts)), np.int64)
        for one in np.unique(tissue.classes):
            own = tissue.classes == one
            _, first = np.unique(tissue.patients[own], return_index=True)
            counts[one] = (tissue.places[own][first, None] < self.cuts).sum(0)
        return {"patients": counts}


class _OfParts(_OfTissue):
    held_out: Array
    """By class, the end of a validation fold. Patients below it are left out of the reference."""

    def in_reference(self, tissue: _Tissue) -> NDArray[np.bool_]:
        return np.asarray(tissue.places >= self.held_out[tissue.classes])

    def reference(self, site: Workspace, columns: Array) -> tuple[Tensor, Tensor]:
        """The reference samples' values in these columns, and their classes."""
        tissue = _tissue(site)
        chosen = tensor(self.in_reference(tissue))
        return tissue.prepared[:, tensor(columns)][chosen], tensor(tissue.classes)[chosen]


class ClassMeans(_OfParts):
    """Each feature's sum over the training samples of each class, and its sum of squares."""

    def perform(self, site: Workspace) -> dict[str, Any]:
        tissue = _tissue(site)
        chosen = tensor(self.in_reference(tissue)).float()
        members = one_hot(tensor(tissue.classes), len(self.held_out)).T * chosen
        # Blocks stay in the processor's cache. Without samples there is one, which is empty.
        blocks = zip(chosen.split(64), tissue.prepared.split(64), strict=True)
        return {
            "samples": members.sum(1).long(),
            "sums": members @ tissue.prepared,
            "squares": sum(part @ block.square() for part, block in blocks),
        }


class Scatter(_OfParts):
    """Sums of products of training samples' departures from their class's mean, in a few hundred
    features."""

    columns: Array
    means: Array

    def perform(self, site: Workspace) -> dict[str, Any]:
        values, classes = self.reference(site, self.columns)
        departures = values - tensor(self.means)[classes]
        return {"scatter": departures.T @ departures}


class ClassShapes(_OfParts):
    """For each class, sums of products of training samples in the few directions that tell classes
    apart, and the sum of the samples' similarities to their mean."""

    discriminant: Discriminant
    axes: Array

    def perform(self, site: Workspace) -> dict[str, Any]:
        values, classes = self.reference(site, self.discriminant.columns)
        whitened, means = self.discriminant.whitened(values), tensor(self.discriminant.means)
        offsets = (whitened - means[classes]) @ tensor(self.axes)
        members = one_hot(classes, len(means)).T.float()
        return {
            "scatter": torch.tensordot(members, offsets[:, :, None] * offsets[:, None], dims=1),
            "cosines": members @ cosine_similarity(whitened, means[classes]),
        }


class Strangeness(_OfParts):
    """Sums and a histogram of how unfamiliar the validation samples seem."""

    familiarity: Familiarity
    edges: Array
    scale: float | None
    """Calibrates the validation scores; None if there are none."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return 2 * super().allowance(study)

    def perform(self, site: Workspace) -> dict[str, Any]:
        tissue, outputs = _tissue(site), None
        chosen = ~self.in_reference(tissue)
        if self.scale is not None:
            # The kept model has seen these samples; the one that scored them here had not.
            outputs, validation = site.scored("validation")
            wanted = np.isin(validation.samples, site.training().samples[chosen])
            outputs = outputs[tensor(wanted)] * self.scale
        values = tissue.prepared[:, tensor(self.familiarity.discriminant.columns)]
        signals, _ = self.familiarity.signals(values[tensor(chosen)], outputs)
        scores, _ = self.familiarity.strangeness(signals)
        return {
            "sums": signals.double().sum(0),
            "squares": signals.double().square().sum(0),
            "histogram": counted(array(scores), self.edges),
        }
