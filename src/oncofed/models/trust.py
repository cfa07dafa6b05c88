"""Thresholds, from validation samples, that say when a prediction can be relied on."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cosine_similarity

from oncofed.models.discriminant import Discriminant
from oncofed.models.tensors import array, tensor
from oncofed.records import Array, Record

RISK_GROUPS = ("low", "intermediate", "high")

# One for each column of `Familiarity.signals`.
_REASONS = (
    "its measurements lie far from those of the training samples",
    "it lacks the usual pattern of {nearest}, the nearest class",
    "it lies outside the usual range of {nearest}, the nearest class",
    "the model finds little evidence for any class",
)
SIGNALS = len(_REASONS)
# Distance over all features is mostly noise and batch, so it decides only when it is gross.
_WEIGHT_OF_DISTANCE = 0.4


class Familiarity(Record):
    """What the training samples look like, from class means and covariances. It holds no row."""

    discriminant: Discriminant
    classes: list[str]
    """A task without classes has one, with an empty name."""
    axes: Array
    """Columns x directions in which the whitened class means differ."""
    precisions: Array
    """Classes x directions x directions: the inverse of each class's own covariance."""
    usual_cosine: Array
    """By class, between a training sample and its mean."""
    usual: Array = np.zeros(SIGNALS, np.float32)
    """Each signal's mean in validation samples."""
    weights: Array = np.zeros(SIGNALS, np.float32)
    """One over each signal's standard deviation there; zero for one that is not used."""
    threshold: float = np.inf

    def signals(self, values: Tensor, outputs: Tensor | None) -> tuple[Tensor, Tensor]:
        """Samples x signals, each higher for stranger tissue, and each sample's nearest class.

        `values` are the discriminant's columns of the prepared samples.
        """
        model = self.discriminant
        whitened = model.whitened(values)
        distance, nearest = model.squared_distances(whitened).min(1)
        signals = torch.zeros(len(values), SIGNALS, device=values.device)
        signals[:, 0] = distance.log1p()
        if len(self.classes) == 1:
            return signals, nearest
        mean = tensor(model.means)[nearest]
        signals[:, 1] = -cosine_similarity(whitened, mean) / tensor(self.usual_cosine)[nearest]
        offset = (whitened - mean) @ tensor(self.axes)
        for one in nearest.unique():
            rows = nearest == one
            own = offset[rows] @ tensor(self.precisions)[one] * offset[rows]
            signals[rows, 2] = own.sum(1).log1p()
        if outputs is not None:
            signals[:, 3] = outputs.mean(1) - outputs.amax(1)
        return signals, nearest

    def strangeness(self, signals: Tensor) -> tuple[Tensor, Tensor]:
        """One score a sample, in standard deviations, and the signal that is most to blame."""
        scores = (signals - tensor(self.usual)) * tensor(self.weights)
        scores[:, 0] *= _WEIGHT_OF_DISTANCE
        of_class = scores[:, 1:].sum(1) / max(1, int(np.count_nonzero(self.weights[1:])))
        blamed = torch.where(scores[:, 0] >= of_class, 0, scores[:, 1:].argmax(1) + 1)
        return scores[:, 0].maximum(of_class), blamed


class Trust(Record):
    set_threshold: float | None = None
    """A class belongs to the prediction set if its probability reaches this."""
    risk_cuts: list[float] | None = None
    """Survival: the highest risk in each group but the last."""
    familiarity: Familiarity | None = None

    def in_set(self, probabilities: NDArray[Any]) -> NDArray[np.bool_]:
        """Samples x classes. The likeliest class is always in, so no set is empty."""
        assert self.set_threshold is not None
        floor = np.minimum(self.set_threshold, probabilities.max(1, keepdims=True))
        return np.asarray(probabilities >= floor)

    def reasons(self, prepared: Tensor, outputs: Tensor | None = None) -> NDArray[np.object_]:
        """Why to abstain on each sample; empty where there is no reason."""
        reasons = np.full(len(prepared), "", object)
        if (known := self.familiarity) is not None:
            values = prepared[:, tensor(known.discriminant.columns)]
            signals, nearest = known.signals(values, outputs)
            scores, blamed = known.strangeness(signals)
            for row in np.flatnonzero(array(scores) > known.threshold):
                why = _REASONS[int(blamed[row])].format(nearest=known.classes[int(nearest[row])])
                reasons[row] = f"unfamiliar tissue: {why}"
        return reasons

    def columns(self, prepared: Tensor, outputs: Tensor, classes: list[str]) -> dict[str, Any]:
        """What `predict` adds for each sample. `classes` is empty in a task without them."""
        columns: dict[str, Any] = {}
        if self.set_threshold is not None:
            probabilities = array(outputs.double().softmax(1))
            order, chosen = np.argsort(-probabilities, axis=1), self.in_set(probabilities)
            columns["prediction_set"] = [
                "; ".join(classes[at] for at in likeliest[:size])
                for likeliest, size in zip(order, chosen.sum(1), strict=True)
            ]
        if self.risk_cuts is not None:
            group = np.searchsorted(self.risk_cuts, array(outputs)[:, 0])
            columns["risk_group"] = np.array(RISK_GROUPS, object)[group]
        return columns | {"reason": self.reasons(prepared, outputs if classes else None)}
