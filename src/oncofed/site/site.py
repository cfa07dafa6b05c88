"""A site: requests in, answers out, through the gate."""

import numpy as np

from oncofed.data.cohort import Cohort
from oncofed.data.keys import keys_of
from oncofed.site.answer import Answer
from oncofed.site.gate import Gate
from oncofed.site.memory import Memory
from oncofed.site.request import Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study


class Site:
    def __init__(
        self, name: str, cohort: Cohort, study: Study, gate: Gate, memory: Memory | None = None
    ) -> None:
        gate.enrol(_units(cohort))
        self.gate = gate
        self.workspace = Workspace(name, cohort, study, gate.policy, memory or Memory())

    def answer(self, number: int, request: Request) -> Answer:
        self.gate.admit(number, request)
        return self.gate.release(number, request, request.perform(self.workspace))


def _units(cohort: Cohort) -> int:
    """Patients or, in a screen, whatever is held out: donors, compounds or pairs."""
    if cohort.responses is not None:
        return int(cohort.responses["unit"].nunique())
    return len(np.unique(keys_of(cohort.patients)))
