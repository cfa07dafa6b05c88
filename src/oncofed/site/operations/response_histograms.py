"""How the responses are distributed, for the report."""

from typing import Any

import numpy as np

from oncofed.errors import Refusal
from oncofed.learning.drugs.pairs import PairTask
from oncofed.learning.drugs.scales import deviations
from oncofed.site.request import Release, Request
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study

EDGES = np.linspace(-4, 4, 33)
"""In standard deviations from a drug's mean. The outer bins are open."""
MOST_DRUGS = 6


class ResponseHistograms(Request):
    """For each response scale and up to six drugs, a histogram of the measured training
    responses."""

    release = Release.SUM
    drugs: list[int]
    """Positions in the study's list; 0 for all compounds where there is no list."""

    @classmethod
    def allowance(cls, study: Study) -> int:
        return int(study.task.startswith("drug"))

    def perform(self, site: Workspace) -> dict[str, Any]:
        if not isinstance(task := site.task, PairTask) or len(self.drugs) > MOST_DRUGS:
            raise Refusal(f"Histograms are of the responses to at most {MOST_DRUGS} drugs.")
        pairs, units = task.pairs(site.cohort, test=False), task.outcome.values
        cell, measured = (pairs.scales, pairs.drugs), ~pairs.responses["imputed"].to_numpy()
        shift = pairs.responses["value"].to_numpy() - units["mean"][cell]
        z = shift / deviations(units)[cell].clip(1e-30)
        counts = np.zeros((*units["mean"].shape, len(EDGES) - 1), np.int64)
        np.add.at(counts, (*cell, EDGES[1:-1].searchsorted(z)), measured)
        return {"counts": counts[:, self.drugs]}
