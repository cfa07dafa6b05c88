"""The default model of listed drugs: kernel regression for all of them at once.

Gaps in the responses are filled first. For held-out pairs that is the model; for new samples a
ridge regression on the filled table is, with its kernel and penalty chosen by k-fold validation.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oncofed.models.products import row_products
from oncofed.models.tensors import DEVICE, array, tensor
from oncofed.records import Array, Json
from oncofed.site.operations.responses import (
    CountResponses,
    FoldProducts,
    HeldOutErrors,
    TabulateResponses,
)
from oncofed.study.recipes import Recipe
from oncofed.training.consortium import Consortium, Fit
from oncofed.training.drugs.classes import fit_classes
from oncofed.training.drugs.gaps import fill_gaps
from oncofed.training.drugs.kernel import Kernel, find_kernel

_FOLDS = 4
_MIXES = (0.15, 0.7, 3.5)
# Relative to the kernel's mean diagonal, the strongest first.
_PENALTIES = 2.0 ** np.arange(5, -6, -1)
_NOISES, _USUAL_NOISE = np.array([0.7, 0.45, 0.3, 0.2, 0.12]), 0.3


class _Choice(NamedTuple):
    weights: Tensor
    """Drugs x features, fitted to everything."""
    validating: Tensor
    """Folds x drugs x whitened features."""
    loss: float
    settings: Json


def train(consortium: Consortium, recipe: Recipe) -> Fit:
    federation, of_pairs = consortium.federation, consortium.study.hold_out == "pairs"
    if of_pairs and not recipe.folds:
        edges = np.array([0, recipe.validation or 1 / _FOLDS])
    else:
        edges = np.linspace(0, 1, (recipe.folds or _FOLDS) + 1)
    # The last fold is empty: it is the model that is kept.
    folds = np.array([*zip(edges[:-1], edges[1:], strict=True), (0, 0)])
    federation.tell(TabulateResponses())
    counts = federation.sum(CountResponses(folds=folds))
    samples, responses = int(counts["samples"]), counts["responses"]
    kernel = find_kernel(consortium, samples, quadratic=recipe.network != "linear")
    if of_pairs:
        choice = _for_pairs(consortium, kernel, folds, responses)
    else:
        choice = _for_samples(consortium, recipe, kernel, folds, responses, samples)
    if consortium.study.task == "drug-sensitivity":
        head, loss = fit_classes(consortium, choice.validating, folds[:-1])
    else:
        units, loss = consortium.task.outcome.values, choice.loss
        head = tensor(np.column_stack([units["level"], units["width"]])[:-1, None])
        head = head.expand(len(units["mean"]), -1, -1, -1)
    chosen = choice.settings | {"validation folds": len(folds) - 1}
    return Fit(network=kernel.network(choice.weights, head), validation_loss=loss, chosen=chosen)


def _for_pairs(consortium: Consortium, kernel: Kernel, folds: Array, counts: Array) -> _Choice:
    """A sample that was trained on is recognised by its features: the model holds no name."""
    each = len(_NOISES)
    filled = fill_gaps(
        consortium.federation,
        kernel,
        folds.repeat(each, axis=0),
        np.tile(_NOISES, len(folds)),
        counts.repeat(each, axis=0),
        size=counts[-1].mean(),
    )
    candidates = filled.coefficients.unflatten(0, (len(folds), each))
    losses = _validation_losses(consortium, candidates[:-1], folds)
    best = int(losses.argmin())
    weights = candidates[-1, best] / kernel.variances.sqrt() @ kernel.axes
    settings = {"share of a response that is noise": float(_NOISES[best])}
    return _Choice(weights, candidates[:-1, best], float(losses[best]), settings)


def _for_samples(
    consortium: Consortium,
    recipe: Recipe,
    kernel: Kernel,
    folds: Array,
    counts: Array,
    samples: int,
) -> _Choice:
    federation, noise = consortium.federation, np.full(len(folds), _USUAL_NOISE)
    filled = fill_gaps(federation, kernel, folds, noise, counts, samples)
    everything = torch.eye(len(kernel.variances), device=DEVICE)
    products = everything - tensor(federation.sum(FoldProducts(folds=folds[:-1]))["products"])
    products = torch.cat([products, everything[None]])
    # The features times the responses, as if the gaps had been measured.
    targets = filled.coefficients @ products + filled.residuals
    choices = []
    for mix in _MIXES if kernel.pairs.numel() else _MIXES[:1]:
        root, back = kernel.root(mix)
        relative = _PENALTIES * float(root.square().sum()) / samples**2
        penalties = np.array([recipe.penalty]) if recipe.penalty else relative
        ridges = tensor(penalties * samples).float()
        candidates = torch.stack(
            [_ridge(root, *fold, ridges) for fold in zip(products[:-1], targets, strict=False)]
        )
        losses = _validation_losses(consortium, candidates, folds)
        best = int(losses.argmin())
        # With every sample in, the products are the identity and the root's columns are the axes.
        weights = targets[-1] @ root / (root.square().sum(0) + ridges[best]) @ back
        settings = {"weight of the quadratic kernel": mix, "L2 penalty": float(penalties[best])}
        choices.append(_Choice(weights, candidates[:, best].clone(), float(losses[best]), settings))
    return min(choices, key=lambda choice: choice.loss)


def _ridge(root: Tensor, products: Tensor, targets: Tensor, penalties: Tensor) -> Tensor:
    """Penalties x drugs x whitened features."""
    values, turn = torch.linalg.eigh(row_products(row_products(root.T, products), root.T))
    basis = row_products(root, turn.T)
    shrunk = targets @ basis / (values.clamp_min(0) + penalties[:, None, None])
    return row_products(shrunk.flatten(0, 1), basis).unflatten(0, shrunk.shape[:2])


def _validation_losses(consortium: Consortium, candidates: Tensor, folds: Array) -> Array:
    sums = consortium.federation.sum(
        HeldOutErrors(coefficients=array(candidates), folds=folds[:-1])
    )
    return np.asarray(sums["errors"] / max(1, int(sums["count"])))
