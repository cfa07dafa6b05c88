"""Each published recipe passes a real site's gate, and has a dossier."""

import pytest
from consortia import Offline
from workflow.test_recipes import STUDIES

from oncofed.federation.in_process import InProcess
from oncofed.training.conduct import conduct


@pytest.mark.parametrize("name", STUDIES)
def test_a_deployed_recipe_ends_with_the_rehearsals_model(name, tmp_path):
    offline = Offline(tmp_path, STUDIES[name]() | {"explain": {"enabled": False}})
    rehearsed, _ = conduct(InProcess(offline.cohorts, offline.study), offline.study)
    deployed, _ = conduct(offline.connect(journal=True), offline.study)
    assert deployed.pack() == rehearsed.pack()

    member = next(iter(offline.members.values()))
    page = member.review(tmp_path / "proposal.json").read_text(encoding="utf-8")
    row = page[page.index("TrainLocally") :].split("</tr>")[0]
    assert "not measured" not in row
