"""The one gate that every request and answer passes."""

from collections import Counter
from typing import Any

from oncofed.errors import Refusal
from oncofed.site.answer import Answer, encode, is_finite
from oncofed.site.noise import site_deviation, with_noise
from oncofed.site.request import Release, Request
from oncofed.study.privacy import Policy
from oncofed.study.schema import Study


class Gate:
    """A rehearsal's gate: the policy, the study's allowances, the noise and the encoding."""

    def __init__(self, study: Study, policy: Policy | None = None, sites: int = 1) -> None:
        """`sites` is how many add their noise to each sum."""
        self.study, self.sites = study, sites
        self.policy = policy or study.policy
        self.counts: Counter[type[Request]] = Counter()
        self.patients = 0

    def enrol(self, patients: int) -> None:
        self.patients = patients
        if patients < self.policy.min_patients:
            raise Refusal(
                f"A site needs at least {self.policy.min_patients} patients to take part. "
                "Join it to another site, or leave it out."
            )

    def admit(self, number: int, request: Request) -> None:
        kind = type(request)
        self.counts[kind] += 1
        if self.counts[kind] > (allowed := kind.permitted(self.study)):
            raise Refusal(f"The study allows {allowed} requests of kind {kind.__name__}, no more.")

    def release(self, number: int, request: Request, result: dict[str, Any] | None) -> Answer:
        if request.release == Release.STAYS or result is None:
            return Answer()
        if request.release == Release.SUM:
            if budget := self.study.privacy:
                deviation = site_deviation(budget, request.share(self.study), self.sites)
                result = with_noise(result, deviation)
            return encode(result)
        if not is_finite(result):
            raise Refusal(f"The disclosure {type(request).__name__} is not finite.")
        return Answer(disclosed=result)


class OpenGate(Gate):
    """For models that are trained and scored where the data are: baselines, a site's own model."""

    def enrol(self, patients: int) -> None:
        pass

    def admit(self, number: int, request: Request) -> None:
        pass
