"""Kernel ridge regression of every drug's response, with its settings chosen by k-fold validation.

Sums of products give a training set up to a rotation of its samples, which ridge regression cannot
tell from the real one. So the coordinator solves it, and the sites only score the candidates.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from oncofed.models.products import row_products
from oncofed.models.tensors import DEVICE, array, tensor
from oncofed.records import Array, Json
from oncofed.site.operations.responses import FoldProducts, HeldOutErrors
from oncofed.training.consortium import Consortium
from oncofed.training.drugs.gaps import Filled
from oncofed.training.drugs.kernel import Kernel, spectrum

_MIXES = (0.7, 0.15, 4.0)
# Relative to the kernel's mean diagonal, the strongest first.
_PENALTIES, _USUAL_PENALTY = 2.0 ** np.arange(6, -6, -1), 1.0
_SHARE_OF_MARKERS = 2 / 3
_MOST_TUNED_ON = 512  # drugs; candidates for thousands would not fit in a message


class Choice(NamedTuple):
    linear: Tensor
    """Drugs x inputs, fitted to everything."""
    quadratic: Tensor
    validating: Tensor
    """Folds x drugs x the sites' features."""
    settings: Json


@dataclass(frozen=True)
class _TrainingSet:
    """What one fold leaves, as rotated samples."""

    samples: Tensor
    """Rows of the sites' features."""
    responses: Tensor
    """Drugs x samples."""

    @classmethod
    def of(cls, products: Tensor, targets: Tensor) -> Self:
        values, vectors = spectrum(products)
        root = values.sqrt()[:, None]
        return cls(vectors * root, row_products(targets, vectors / root))

    def diagonalised(self, gram: Tensor) -> tuple[Tensor, _TrainingSet]:
        """The eigenvalues of these samples' kernel, and the samples turned to its axes."""
        own = row_products(row_products(self.samples, gram), self.samples)
        values, turn = torch.linalg.eigh(own)
        turned = row_products(turn.T, self.samples.T), row_products(self.responses, turn.T)
        return values.clamp_min(0), _TrainingSet(*turned)


@dataclass(frozen=True)
class _Ridge:
    """One kernel on one training set, for any penalty."""

    emphasis: Tensor
    """Each input's weight in the kernel."""
    gram: Tensor
    values: Tensor
    data: _TrainingSet

    def dual(self, penalty: float) -> Tensor:
        """Drugs x the sites' features."""
        return row_products(self.data.responses / (self.values + penalty), self.data.samples.T)

    def coefficients(self, penalties: Array, drugs: Array) -> Tensor:
        """Penalties x drugs x the sites' features."""
        shrink = self.values + tensor(penalties).float()[:, None, None]
        shrunk = self.data.responses[tensor(drugs)] / shrink
        basis = row_products(self.gram, self.data.samples)
        return torch.unflatten(row_products(shrunk.flatten(0, 1), basis), 0, shrunk.shape[:2])

    def marker_emphasis(self, inputs: Tensor, penalty: float) -> Tensor:
        """More weight for inputs that explain what the kernel leaves, of any drug.

        z is the association test of a linear mixed model. Its fourth power favours one strong
        association, such as a drug's target, over many weak ones.
        """
        x, precision = row_products(inputs.T, self.data.samples), 1 / (self.values + penalty)
        squared = row_products(x, self.data.responses * precision).square_()
        information = x.square() @ precision
        squared /= (information + 1e-4 * information.mean())[:, None]
        strength = (squared / squared.mean(0).clamp_min(1e-20)).square_().mean(1)
        strength /= strength.mean().clamp_min(1e-20)
        return 1 - _SHARE_OF_MARKERS + _SHARE_OF_MARKERS * strength


class _Candidate(NamedTuple):
    loss: float
    mix: float
    penalty: float
    ridges: list[_Ridge]
    """One for each fold, and a last one of everything."""
    markers: bool


def choose_ridge(
    consortium: Consortium,
    kernel: Kernel,
    filled: Filled,
    folds: Array,
    samples: int,
    penalty: float | None,
) -> Choice:
    sets, (inputs, terms) = list(_training_sets(consortium, filled, folds)), kernel.loadings
    drugs, quadratic = np.arange(filled.coefficients.shape[1]), row_products(terms, terms)
    some = drugs[:: -(-len(drugs) // _MOST_TUNED_ON)]

    def gram_of(emphasis: Tensor, mix: float) -> Tensor:
        return row_products(inputs * emphasis, inputs) + mix * quadratic

    def tuned(mix: float, emphases: list[Tensor] | None = None) -> _Candidate:
        even = torch.ones(inputs.shape[1], device=DEVICE)
        plain, ridges = gram_of(even, mix), []
        for at, data in enumerate(sets):
            emphasis, gram = (
                (emphases[at], gram_of(emphases[at], mix)) if emphases else (even, plain)
            )
            ridges.append(_Ridge(emphasis, gram, *data.diagonalised(gram)))
        relative = _PENALTIES if len(folds) > 1 else np.array([_USUAL_PENALTY])
        penalties = relative * float(plain.trace()) / samples
        penalties, losses = np.array([penalty * samples]) if penalty else penalties, np.zeros(1)
        if len(folds) > 1:
            candidates = torch.stack([one.coefficients(penalties, some) for one in ridges[:-1]])
            losses = validation_losses(consortium, candidates, folds, some)
        at = int(losses.argmin())
        return _Candidate(float(losses[at]), mix, float(penalties[at]), ridges, bool(emphases))

    mixes = _MIXES if terms.numel() and len(folds) > 1 else _MIXES[:1]
    best = min(map(tuned, mixes), key=lambda candidate: candidate.loss)
    if len(folds) > 1:
        # Each fold finds its own markers, or validation would flatter them.
        emphases = [ridge.marker_emphasis(inputs, best.penalty) for ridge in best.ridges]
        best = min(best, tuned(best.mix, emphases), key=lambda candidate: candidate.loss)
    final = best.ridges[-1]
    dual = final.dual(best.penalty)
    fits = torch.stack(
        [one.coefficients(np.array([best.penalty]), drugs)[0] for one in best.ridges]
    )
    settings = {
        "weight of the quadratic kernel": best.mix if terms.numel() else 0,
        "L2 penalty": best.penalty / samples,
        "more weight on markers": best.markers,
    }
    linear = row_products(dual, inputs.T) * final.emphasis
    return Choice(linear, best.mix * row_products(dual, terms.T), fits[:-1], settings)


def _training_sets(consortium: Consortium, filled: Filled, folds: Array) -> Iterator[_TrainingSet]:
    # The sites' features are whitened, so the products of all samples are the identity.
    everything = torch.eye(filled.coefficients.shape[2], device=DEVICE)
    left_out = []
    if len(folds) > 1:
        left_out = list(
            tensor(consortium.federation.sum(FoldProducts(folds=folds[:-1]))["products"])
        )
    for fold, coefficients, residuals in zip([*left_out, 0], *filled, strict=True):
        products = everything - fold
        # The features times the responses, as if the gaps had been measured.
        yield _TrainingSet.of(products, row_products(coefficients, products) + residuals)


def validation_losses(
    consortium: Consortium, candidates: Tensor, folds: Array, drugs: Array
) -> Array:
    """Of folds x candidates x drugs x the sites' features."""
    request = HeldOutErrors(coefficients=array(candidates), drugs=drugs, folds=folds[:-1])
    sums = consortium.federation.sum(request)
    return np.asarray(sums["errors"] / max(1, int(sums["count"])))
