"""The default model of listed drugs: kernel regression for all of them at once.

Gaps in the responses are filled first. For held-out pairs that is the model; for new samples a
ridge regression on the filled table is.
"""

import numpy as np
import torch

from oncofed.models.tensors import tensor
from oncofed.records import Array
from oncofed.site.operations.responses import CountResponses, TabulateResponses
from oncofed.study.recipes import Recipe
from oncofed.training.consortium import Consortium, Fit
from oncofed.training.drugs.classes import fit_classes
from oncofed.training.drugs.gaps import fill_gaps
from oncofed.training.drugs.kernel import Kernel, find_kernel
from oncofed.training.drugs.ridge import Choice, choose_ridge, validation_losses
from oncofed.training.folds import deal_folds

_FOLDS = 4
_NOISES, _USUAL_NOISE = np.array([0.7, 0.45, 0.3, 0.2, 0.12]), 0.3


def train(consortium: Consortium, recipe: Recipe) -> Fit:
    federation, of_pairs = consortium.federation, consortium.study.hold_out == "pairs"
    # A screen has many responses but few samples, too few to validate on one fold of them.
    dealt = recipe if of_pairs else recipe.varied({"folds": recipe.folds or _FOLDS})
    folds = deal_folds(consortium, dealt)
    federation.tell(TabulateResponses())
    counts = federation.sum(CountResponses(folds=folds))
    samples, responses = int(counts["samples"]), counts["responses"]
    kernel = find_kernel(consortium, samples, quadratic=recipe.network != "linear")
    if of_pairs:
        choice = _for_pairs(consortium, kernel, folds, responses)
    else:
        noise = np.full(len(folds), _USUAL_NOISE)
        filled = fill_gaps(federation, kernel, folds, noise, responses, samples)
        choice = choose_ridge(consortium, kernel, filled, folds, samples, recipe.penalty)
    units, loss = consortium.task.outcome.values, None
    if consortium.study.task == "drug-sensitivity":
        head, loss = fit_classes(consortium, choice.validating, folds[:-1])
    else:
        head = tensor(np.column_stack([units["level"], units["width"]])[:-1, None])
        head = head.expand(len(units["mean"]), -1, -1, -1)
        if len(folds) > 1:
            drugs = np.arange(len(choice.linear))
            loss = float(validation_losses(consortium, choice.validating[:, None], folds, drugs)[0])
    return Fit(
        network=kernel.network(choice.linear, choice.quadratic, head),
        validation_loss=loss,
        chosen=choice.settings | {"validation folds": len(folds) - 1},
    )


def _for_pairs(consortium: Consortium, kernel: Kernel, folds: Array, counts: Array) -> Choice:
    """A sample that was trained on is recognised by its features: the model holds no name."""
    noises = _NOISES if len(folds) > 1 else np.array([_USUAL_NOISE])
    filled = fill_gaps(
        consortium.federation,
        kernel,
        folds.repeat(len(noises), axis=0),
        np.tile(noises, len(folds)),
        counts.repeat(len(noises), axis=0),
        size=counts[-1].mean(),
    )
    candidates, best = torch.unflatten(filled.coefficients, 0, (len(folds), len(noises))), 0
    if len(folds) > 1:
        drugs = np.arange(counts.shape[1])
        best = int(validation_losses(consortium, candidates[:-1], folds, drugs).argmin())
    settings = {"share of a response that is noise": float(noises[best])}
    return Choice(*kernel.unwhitened(candidates[-1, best]), candidates[:-1, best], settings)
