"""Consortia for tests: one small study of each task, and real sites without the network."""

import numpy as np
import pandas as pd
from support import study_of, tables

from oncofed.errors import Interrupted
from oncofed.federation.flare.federation import Deployed
from oncofed.federation.journal import Journal
from oncofed.site.deployment import Conversation
from oncofed.study.loading import load_study
from oncofed.workflow.dress_rehearsal import StandIn, found_consortium
from oncofed.workflow.sites import load_rehearsal

BRIEF = {"training": {"rounds": 6}, "explain": {"enabled": False}}
OUTCOMES = {
    "classification": {"task": "classification", "label": "type"},
    "survival": {"task": "survival", "time": "days", "event": "died"},
    "drug-response": {"task": "drug-response"},
}
RESPONSE = {"metric": "auc", "sensitive": "low"}


def outcomes(samples=150, sites=3):
    """A matrix, a sheet with classes and survival, and a long table of drug responses."""
    matrix, sheet = tables(samples, 12, sites=sites)
    random, z = np.random.default_rng(1), matrix.to_numpy() - 10
    sheet["days"] = np.ceil(random.exponential(400 * np.exp(-0.7 * z[:, 0])))
    sheet["died"] = (random.random(samples) < 0.7).astype(int)
    responses = pd.concat(
        pd.DataFrame({"sample_id": matrix.index, "drug": f"drug {at}", "auc": z[:, at] + z[:, 3]})
        for at in range(3)
    )
    responses["auc"] += random.normal(0, 0.3, len(responses))
    return matrix, sheet, responses.reset_index(drop=True)


def keys_of(task="classification", sites=3, **more):
    matrix, sheet, responses = outcomes(sites=sites)
    data = {"responses": responses, "response": RESPONSE} if task == "drug-response" else {}
    return {"data": study_of(matrix, sheet, data)["data"], **OUTCOMES[task], **BRIEF, **more}


class Offline:
    """An approved consortium whose messages go by function call. All else is as deployed."""

    def __init__(self, folder, keys):
        self.folder, self.study = folder, load_study(keys)
        self.cohorts = load_rehearsal(self.study).sites
        self.coordinator = found_consortium(self.study, self.cohorts, folder)
        self.proposal = self.coordinator.proposals()[-1]
        self.members = {
            name: StandIn(folder / f"site-{at}", cohort)
            for at, (name, cohort) in enumerate(self.cohorts.items())
        }
        self.received = []
        self.cut = lambda message, site: False
        self.alter = lambda site, reply: reply

    def connect(self, journal=False):
        """As after a restart of every process."""
        self.conversations = {
            name: Conversation(one.deployment()) for name, one in self.members.items()
        }
        return Deployed(self.proposal, self, Journal(self.folder / "journal") if journal else None)

    def broadcast(self, message):
        for site, conversation in self.conversations.items():
            reply = self.alter(site, conversation(message))
            if self.cut(message, site):
                raise Interrupted(site)
            self.received.append((message, site, reply))
            yield site, reply
