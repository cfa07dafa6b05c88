"""Losses over classes, for each member and example."""

import torch
from torch import Tensor

from oncofed.learning.task import Objective


def class_loss(outputs: Tensor, truth: Tensor, objective: Objective) -> Tensor:
    """Cross-entropy; with `focal_gamma` the focal loss, to be weighted by `inverse_frequency`."""
    # With classes before examples the softmax is vectorised along the long axis.
    log_p = outputs.mT.log_softmax(-2)
    own = log_p.gather(-2, truth.expand(*log_p.shape[:-2], 1, -1)).squeeze(-2)
    if objective.focal_gamma is not None:
        # The floor keeps the gradient finite at p = 1 where gamma is below 1.
        return -(1 - own.exp()).clamp_min(1e-12).pow(objective.focal_gamma) * own
    if objective.smoothing:
        return -torch.lerp(own, log_p.mean(-2), objective.smoothing)
    return -own


def inverse_frequency(truth: Tensor, classes: int) -> Tensor:
    """HFDL-fl's class weights, (1/n_c) / sum_k (1/n_k), and zero for a class that is absent."""
    counts = torch.bincount(truth, minlength=classes)
    inverse = torch.where(counts > 0, 1 / counts, 0)
    return inverse / inverse.sum()
