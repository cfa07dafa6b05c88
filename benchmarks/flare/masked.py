"""Our round, through the whole of a deployment: gate, masks, stored answer, audit log, FLARE.

Run as a module, this is a site that also knows the benchmark's operation.
"""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.flare import ROUNDS, SITES, VALUES
from oncofed.data.cohort import Cohort
from oncofed.federation.flare import launcher
from oncofed.federation.flare.federation import persevere
from oncofed.records import Array
from oncofed.site.request import Release, Request, operations
from oncofed.study.schema import Study
from oncofed.workflow.dress_rehearsal import StandIn, found_consortium

_PATIENTS = np.array([f"patient {number}" for number in range(10)], object)
COHORT = Cohort(
    values=np.zeros((10, 1), np.float32),
    features=["feature"],
    sheet=pd.DataFrame({"label": "class"}, _PATIENTS),
    patients=_PATIENTS,
    platforms=np.full(10, "", object),
    test=np.zeros(10, bool),
)


class Shift(Request):
    release = Release.SUM
    weights: Array

    @classmethod
    def allowance(cls, study):
        return ROUNDS + 1

    def perform(self, site):
        return {"weights": self.weights + 1}


def _rounds(federation) -> float:
    weights, times = np.zeros(VALUES, np.float32), []
    for _ in range(ROUNDS + 1):
        start = time.perf_counter()
        weights = federation.sum(Shift(weights=weights))["weights"] / SITES
        times.append(time.perf_counter() - start)
    assert np.allclose(weights, ROUNDS + 1)
    return float(np.median(times[1:]))


def rounds(folder: Path) -> float:
    """The median seconds of a round."""
    operations()["Shift"] = Shift
    try:
        study = Study(task="classification", label="label")
        coordinator = found_consortium(study, {f"site {at}": COHORT for at in range(SITES)}, folder)
        with coordinator.server(), ExitStack() as stack:
            for at in range(SITES):
                command = [sys.executable, "-m", __name__, folder / f"site-{at}"]
                stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
            workspace, (proposal,) = coordinator.folder / "flare", coordinator.proposals()
            return persevere(workspace, proposal, None, _rounds, lambda _: None)
    finally:
        del operations()["Shift"]


if __name__ == "__main__":
    launcher.end_with_owner()
    operations()["Shift"] = Shift
    StandIn(Path(sys.argv[1]), COHORT).start()
