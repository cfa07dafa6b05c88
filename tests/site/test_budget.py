"""Differential privacy at real sites: the noise, its repetition, and the budget."""

import json
import re

import numpy as np
import pytest
from consortia import Offline, keys_of
from support import study_of, tables
from typer.testing import CliRunner

from oncofed.cli.app import app
from oncofed.errors import Interrupted, Refusal
from oncofed.models.model import Outcome
from oncofed.models.preparation import Preparation
from oncofed.site.answer import Answer
from oncofed.site.operations.outcome import Agree
from oncofed.site.operations.private import NoisyMeans
from oncofed.site.request import Release, unpack_request
from oncofed.training.conduct import conduct

FIRST = "hospital 0"
CLASSES, FEATURES = ["type 0", "type 1", "type 2"], [f"P{number:04d}" for number in range(12)]


def private():
    privacy = {"epsilon": 3, "classes": CLASSES, "features": FEATURES}
    return study_of(*tables(600, 12), privacy=privacy, training={"rounds": 10})


@pytest.fixture
def offline(tmp_path):
    return Offline(tmp_path, private())


def set_budget(member, epsilon):
    (member.folder / "site.toml").write_text(f"[budget]\nepsilon = {epsilon}\n")


def approve(offline, keys):
    path = offline.folder / "another.json"
    digest = offline.coordinator.propose(keys, path, overwrite=True).digest
    offline.members[FIRST].approve(path, digest)
    return digest


def test_the_sum_carries_the_noise_of_all_sites(offline):
    federation, notes = offline.connect(), {"label": "type", "synonyms": {}}
    federation.tell(
        Agree(outcome=Outcome(task="classification", names={"classes": CLASSES}, notes=notes))
    )
    # No site has these features, so the sum is noise alone.
    absent = Preparation.unscaled([f"absent {number}" for number in range(20_000)], [""])
    noise = federation.sum(NoisyMeans(preparation=absent))["sum"]
    # One Gaussian release at epsilon 3 and delta 1e-5 needs a deviation of 1.3906. This one has
    # 3% of the budget, and any two of the three sites must supply it.
    assert noise.std() == pytest.approx(1.3906 / np.sqrt(0.03) * np.sqrt(3 / 2), rel=0.03)


def test_no_request_ever_gets_a_second_draw_of_noise(offline):
    def cut(message, site):
        return site == "hospital 1" and len(offline.received) == 3 * 15 + 1

    offline.cut = cut
    with pytest.raises(Interrupted):
        conduct(offline.connect(journal=True), offline.study)
    *_, (interrupted, _, before) = offline.received
    assert unpack_request(interrupted)[1].release == Release.SUM

    offline.cut = lambda message, site: False
    conduct(offline.connect(journal=True), offline.study)
    own = [(message, reply) for message, site, reply in offline.received if site == FIRST]
    assert [reply for message, reply in own if message == interrupted] == [before, before]

    # The first sum is older than the stored answers.
    refusal = Answer.unpack(offline.conversations[FIRST](own[2][0])).refusal
    assert "request 2 can no longer be repeated" in refusal


def test_the_budget_outlives_restarts_and_adds_up_over_studies(offline):
    member = offline.members[FIRST]
    set_budget(member, 5)
    member.approve(offline.folder / "proposal.json", offline.proposal.digest)
    conduct(offline.connect(), offline.study)
    approval = json.loads(member.audit().path.read_text().splitlines()[0])
    assert (approval["epsilon"], approval["delta"]) == (3, 1e-5)
    assert member.spent().epsilon == pytest.approx(3)

    # What was answered stays spent; what was only set aside comes back.
    member.withdraw(offline.proposal.digest)
    second = approve(offline, private())
    with pytest.raises(Refusal, match=r"spent epsilon 5\.\d\d at delta 1e-05; its budget is 5"):
        approve(offline, private())
    member.withdraw(second)
    approve(offline, private())
    shown = CliRunner().invoke(app, ["site", "audit", str(member.folder)]).stdout
    assert re.search(r"set aside epsilon 4\.\d\d at delta 1e-05; its budget is 5", shown)


def test_a_site_with_a_budget_joins_no_study_without_noise(offline):
    set_budget(offline.members[FIRST], 5)
    with pytest.raises(Refusal, match=r"only studies with \[privacy\]"):
        approve(offline, keys_of())


def test_a_budget_that_is_lowered_holds_for_approved_studies(offline):
    set_budget(offline.members[FIRST], 2)
    with pytest.raises(Refusal, match=r"Site 'hospital 0'.*its budget is 2"):
        offline.connect()


def test_the_dossier_shows_the_budget_and_every_noisy_sum(offline):
    member = offline.members[FIRST]
    set_budget(member, 5)
    page = member.review(offline.folder / "proposal.json").read_text(encoding="utf-8")
    assert "epsilon 3.00 at delta 1e-05; its budget is 5" in page
    assert "NoisyTally" in page and "not measured" not in page
