"""A study under patient-level differential privacy: a linear classifier from noisy sums.

Nothing is disclosed and nothing is tuned, since every look at the data spends budget.
"""

import numpy as np

from oncofed.errors import InputError
from oncofed.federation.interface import Federation
from oncofed.models.model import Model, Outcome
from oncofed.models.network import Network
from oncofed.models.preparation import Preparation
from oncofed.models.tensors import tensor
from oncofed.records import Array, Record
from oncofed.site.noise import noise_multiplier, site_deviation
from oncofed.site.operations import private
from oncofed.site.operations.evaluation import ScoreTest
from oncofed.site.operations.features import Prepare
from oncofed.site.operations.outcome import Agree
from oncofed.site.request import Request, operations
from oncofed.study.schema import Study
from oncofed.training.linear import linear_network
from oncofed.training.preparation import FeatureAccount
from oncofed.training.private_metrics import assess_noisy
from oncofed.training.results import Results, SiteResult

_MOMENTUM = 0.7


class _Descent(Record):
    weights: Array
    velocity: Array


def conduct_privately(federation: Federation, study: Study) -> tuple[Model, Results]:
    assert study.privacy is not None
    privacy, sites = study.privacy, len(federation.sites)

    def noise(kind: type[Request]) -> float:
        return site_deviation(privacy, kind.share(study), sites) * float(sites**0.5)

    outcome = Outcome(
        task=study.task,
        names={"classes": list(privacy.classes)},
        notes={"label": study.label, "synonyms": study.synonyms},
    )
    federation.tell(Agree(outcome=outcome))
    counts = federation.sum(private.NoisyCounts())
    by_class = counts["patients"].astype(float) * 2**0.5
    patients = float(by_class.sum())
    # The count must stand clear of its own noise, and the first histogram's peak of that one's.
    count_noise = noise(private.NoisyCounts) * (2 * len(by_class)) ** 0.5
    if patients < max(5 * count_noise, 8 * noise(private.NoisyMagnitudes)):
        raise InputError(
            f"At epsilon {privacy.epsilon:g} the noise would drown the training patients of the "
            "declared classes. Check privacy.classes, add sites, or raise privacy.epsilon."
        )
    filled = float(np.clip(counts["filled"] * 2**0.5 / patients, 0, 1))
    preparation = _fit_preparation(federation, list(privacy.features), patients, filled)
    federation.tell(Prepare(preparation=preparation))
    model = Model(
        outcome=outcome.replace(values={"samples": by_class.clip(1)}),
        preparation=preparation,
        network=_descend(federation, study, patients),
        min_coverage=study.features.min_coverage,
    )
    federation.tell(ScoreTest(model=model, final=True))
    tally = federation.sum(private.NoisyTally())
    federated, majority = assess_noisy(
        tally, noise(private.NoisyTally), list(privacy.classes), int(by_class.argmax())
    )
    releases = [
        {
            "release": kind.description(),
            "requests": kind.permitted(study),
            "share": kind.share(study) * kind.permitted(study),
            "noise": noise(kind),
        }
        for kind in operations().values()
        if kind.accounted
    ]
    features = len(privacy.features)
    return model, Results(
        study=study.shared(),
        study_digest=study.digest(),
        outcome=outcome.names,
        headline="accuracy",
        features=FeatureAccount(
            offered=features, kept=features, by_site={}, samples=round(patients)
        ),
        platforms=[""],
        sites=dict.fromkeys(federation.sites, SiteResult()),
        federated=federated,
        baselines={"majority": majority},
        requests=federation.requests_made,
        findings={"privacy": {"releases": releases}},
    )


def _fit_preparation(
    federation: Federation, features: list[str], patients: float, filled: float
) -> Preparation:
    """No bounds are declared: each pass finds the data's radius, and then a better centre."""
    current = Preparation.unscaled(features, [""])
    for _ in range(private.CENTRING_PASSES):
        histogram = federation.sum(private.NoisyMagnitudes(preparation=current))["patients"]
        radius = float(1.2 * private.MAGNITUDES[histogram.argmax()] * len(features) ** 0.5)
        within = current.replace(gain=current.gain / radius)
        mean = federation.sum(private.NoisyMeans(preparation=within))["sum"] * radius / patients
        current = current.replace(centre=current.centre + mean)
    within = current.replace(gain=current.gain / radius)
    sums = federation.sum(private.NoisyMeans(preparation=within, absolute=True))
    spread = (sums["sum"] * radius / patients).clip(0)
    if filled < 0.2 or not spread.any():
        raise InputError("The sites have values for few of privacy.features. Check their names.")
    # The floor keeps noise from making a feature seem constant, and so huge once scaled.
    scale = 1.25 * np.hypot(spread, 0.5 * spread.mean())
    return current.replace(
        gain=(1 / scale)[None].astype(np.float32),
        clip=5.0,
        usual_values=[filled * len(features)],
        usual_magnitude=[float(np.quantile(np.hypot(current.centre[0], scale), 0.9))],
    )


def _descend(federation: Federation, study: Study, patients: float) -> Network:
    assert study.privacy is not None
    privacy, rounds = study.privacy, study.training.rounds
    # The less noise there is beside the patients, the further the descent may go.
    distance = min(9000, patients / noise_multiplier(privacy.epsilon, privacy.delta))
    rate = distance / rounds * (1 - _MOMENTUM)

    def step(state: _Descent, round: int) -> _Descent:
        sums = federation.sum(private.NoisyGradient(weights=state.weights))
        gradient = sums["gradient"] / patients
        velocity = _MOMENTUM * state.velocity + gradient
        weights = state.weights - rate * (gradient + _MOMENTUM * velocity)
        return _Descent(weights=weights, velocity=velocity)

    zeros = np.zeros((len(privacy.classes), len(privacy.features) + 1), np.float32)
    start = _Descent(weights=zeros, velocity=zeros)
    weights = federation.rounds("Private training", start, step, rounds).weights
    scales = np.r_[
        np.full(len(privacy.features), len(privacy.features) ** -0.5), private.BIAS_INPUT
    ]
    return linear_network(tensor((weights * scales).astype(np.float32))[None])
