"""Set, on validation samples, what a trained model needs to know when not to answer."""

import numpy as np

from oncofed.federation.interface import Federation
from oncofed.learning.histograms import quantiles, signed_edges
from oncofed.models.model import Model
from oncofed.models.network import Network
from oncofed.models.trust import RISK_GROUPS, Trust
from oncofed.records import Array
from oncofed.site.operations.calibration import Calibrate
from oncofed.site.operations.familiarity import CountHeldOut
from oncofed.site.operations.gradients import ScoreValidation
from oncofed.site.operations.survival import CountRisks
from oncofed.training.consortium import Consortium, Fit
from oncofed.training.familiarity import fit_familiarity, held_out_steps

COVERAGE = 0.95
_SCALES = 2 ** (np.arange(-20, 17) / 4)
_EDGES = 1 / (1 + np.exp(-np.linspace(-16, 8, 241)))
_CLEAR_GAIN = 1.92  # in log likelihood: a likelihood-ratio test at 5%
_CUTS = np.array([0, 0.2, 0.4])  # stand in for the folds' ends where a recipe has none


def fit_trust(consortium: Consortium, fit: Fit, model: Model) -> Model:
    """The model with its temperature, prediction sets or risk groups, and rule for abstaining."""
    federation, study = consortium.federation, consortium.study
    trust, scale = Trust(), None
    if not model.preparation.features or study.hold_out != "samples":
        return model.replace(trust=trust)
    classes = model.outcome.names["classes"] if study.task == "classification" else [""]
    cuts = np.unique(fit.validation.trainees[0].folds) if fit.validation else _CUTS
    patients = federation.sum(CountHeldOut(cuts=np.r_[cuts, np.inf], classes=len(classes)))
    below, everyone = patients["patients"][:, :-1], patients["patients"][:, -1:]
    validation = fit.validation if below[:, -1].sum() >= study.policy.min_count else None
    if study.task == "survival":
        trust = Trust(risk_cuts=_risk_cuts(federation, validation, fit.network))
    elif study.task == "classification" and validation:
        federation.tell(validation)
        sums = federation.sum(Calibrate(scales=_SCALES, edges=_EDGES))
        best = _best_scale(sums["loss"])
        scale = float(_SCALES[best])
        model = model.replace(network=model.network.replace(scale=scale))
        trust = Trust(set_threshold=conformal_threshold(sums["histograms"][best], _EDGES))
    if (steps := held_out_steps(below, everyone, study.policy.min_count)) is not None:
        trust = trust.replace(familiarity=fit_familiarity(consortium, classes, cuts[steps], scale))
    return model.replace(trust=trust)


def _risk_cuts(
    federation: Federation, validation: ScoreValidation | None, network: Network
) -> list[float]:
    """Equal groups of validation samples, whose risks are less spread than fitted ones."""
    request = CountRisks(edges=signed_edges(2001), network=None if validation else network)
    if validation:
        federation.tell(validation)
    histogram = federation.sum(request)["histogram"]
    shares = np.arange(1, len(RISK_GROUPS)) / len(RISK_GROUPS)
    return [float(cut) for cut in quantiles(histogram, request.edges, shares)]


def _best_scale(losses: Array) -> int:
    """The position of the best scale, or of 1 unless another is clearly better."""
    unchanged = int(_SCALES.searchsorted(1))
    if losses[unchanged] - losses.min() < _CLEAR_GAIN:
        return unchanged
    # The least confident of near ties: samples that are all classified right ask for certainty.
    return int(np.argmax(losses <= losses.min() + 0.5))


def conformal_threshold(histogram: Array, edges: Array) -> float:
    """Split conformal prediction (Sadinle et al. 2019), rounded down to the edge of a bin."""
    rank = int((histogram.sum() + 1) * (1 - COVERAGE) + 1e-9)
    return float(np.r_[0, edges][histogram.cumsum().searchsorted(rank)])
