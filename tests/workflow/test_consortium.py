"""What coordinators and stewards do before and after a study runs."""

import html
import json
import re
import stat

import pandas as pd
import pytest
from consortia import BRIEF, OUTCOMES, Offline, keys_of, outcomes
from typer.testing import CliRunner

import oncofed
from oncofed.cli.app import app
from oncofed.errors import InputError, Refusal
from oncofed.site.answer import Answer
from oncofed.site.request import Release, unpack_request
from oncofed.training.conduct import conduct
from oncofed.workflow.own_results import write_own_results

STUDY = OUTCOMES["classification"] | BRIEF
NAMES = ["Oslo", "St Mary's <b>", "Lyon", "Graz"]


@pytest.fixture
def hub(tmp_path):
    return oncofed.Coordinator.create(tmp_path / "hub", "127.0.0.1:8443")


@pytest.fixture
def members(hub, tmp_path):
    """Oslo has one cancer, which no one else has, and one feature of its own."""
    matrix, sheet, _ = outcomes(200, sites=4)
    sheet.loc[sheet["hospital"] == "hospital 0", "type"] = "rare"
    found = []
    for at, name in enumerate(NAMES):
        own = sheet[sheet["hospital"] == f"hospital {at}"]
        files = tmp_path / f"matrix {at}.csv", tmp_path / f"samples {at}.csv"
        matrix.loc[own["sample_id"]].iloc[:, : 11 if at else 12].to_csv(files[0])
        own.to_csv(files[1], index=False)
        found.append(oncofed.Member.create(tmp_path / f"site {at}", name, *files))
        hub.admit(found[-1].folder / "application.json", tmp_path / f"kit {at}.json")
    return found


def text_of(page):
    return html.unescape(re.sub(r"<[^>]+>", " ", page.read_text(encoding="utf-8")))


def test_private_keys_and_paths_stay_at_the_site(hub, members, tmp_path):
    keys_file = members[0].folder / "keys.json"
    keys = json.loads(keys_file.read_text())
    assert stat.S_IMODE(keys_file.stat().st_mode) == 0o600
    hub.propose(STUDY | {"data": {"matrix": "private.csv"}}, tmp_path / "proposal.json")
    passed = [members[0].folder / "application.json", *tmp_path.glob("*.json")]
    for text in (path.read_text() for path in passed):
        assert "PRIVATE" not in text and keys["mask_key"] not in text and ".csv" not in text


def test_a_kit_is_for_one_site(members, tmp_path):
    assert members[0].join(tmp_path / "kit 0.json") == "127.0.0.1:8443"
    with pytest.raises(Refusal, match="wrong certificate"):
        members[0].join(tmp_path / "kit 1.json")
    with pytest.raises(InputError, match="no kit file"):
        members[0].join(members[0].folder / "application.json")


def test_a_name_is_not_taken_over_unasked(hub, members, tmp_path):
    other = oncofed.Member.create(tmp_path / "other", "OSLO")
    with pytest.raises(InputError, match="'Oslo' is a member already"):
        hub.admit(other.folder / "application.json", tmp_path / "other.json")


def test_approval_is_by_hash_and_pins_the_sites_own_key(hub, members, tmp_path):
    path = tmp_path / "proposal.json"
    proposal = hub.propose(STUDY, path)
    genuine = path.read_text()
    path.write_text(genuine.replace(proposal.participants[1].mask_key, "ab" * 32))
    with pytest.raises(Refusal, match="does not have that hash"):
        members[0].approve(path, proposal.digest)
    with pytest.raises(Refusal, match="own key"):
        members[1].review(path)
    path.write_text(genuine.replace('"most": 1\n', '"most": 9\n'))
    with pytest.raises(Refusal, match="not those that this installation would enforce"):
        members[0].review(path)
    path.write_text(genuine.replace(f'"{oncofed.__version__}"', '"9.9"'))
    with pytest.raises(Refusal, match="same version"):
        members[0].review(path)


@pytest.mark.parametrize(
    ("without", "test_only"), [(["lyon", "graz"], []), (["Graz"], ["lyon"])], ids=["two", "tester"]
)
def test_fewer_than_three_training_sites_need_consent(hub, members, tmp_path, without, test_only):
    path, study = tmp_path / "proposal.json", STUDY | {"evaluation": {"test_only": test_only}}
    digest = hub.propose(study, path, without=without).digest
    with pytest.raises(Refusal, match="--few-sites"):
        members[0].approve(path, digest)
    members[0].approve(path, digest, few_sites=True)
    assert members[0].audit().history(digest).state == "approved"


def test_a_study_is_submitted_only_as_it_was_proposed(hub, members, tmp_path):
    hub.propose(STUDY, tmp_path / "proposal.json")
    with pytest.raises(InputError, match="not been proposed as it now stands"):
        hub.submit(STUDY | {"seed": 1})
    with pytest.raises(InputError, match="no site 'Rome'"):
        hub.propose(STUDY, tmp_path / "other.json", without=["Rome"])


def test_the_status_tells_a_running_study_from_an_interrupted_one(hub, members, tmp_path):
    digest = hub.propose(STUDY, tmp_path / "proposal.json").digest

    def give_up(text):
        assert hub.status().studies[digest].endswith(text)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hub.submit(STUDY, watch=give_up)
    assert re.search("Waiting for the server.*submit again", hub.status().studies[digest])


def test_the_dossier_lists_the_sums_with_one_contributor(hub, members, tmp_path):
    hub.propose(STUDY, tmp_path / "draft.json")
    pages = [member.review(tmp_path / "draft.json") for member in members]
    assert "does not say what the other sites hold" in text_of(pages[0])
    assert "Every sample counts as a patient" in text_of(pages[0])
    assert "<b>" not in pages[1].read_text(encoding="utf-8").split("St Mary")[1][:12]

    inventories = [page.with_name("inventory.json") for page in pages]
    proposal = hub.propose(STUDY, tmp_path / "proposal.json", inventories=inventories)
    text = text_of(members[0].review(tmp_path / "proposal.json"))
    assert proposal.digest in text
    assert (
        "Features only at this site: P0011." in text and "Classes only at this site: rare." in text
    )
    # A site with one cancer still has its gradients measured.
    assert re.search(r"Gradient\s+[^.]+\.\s+[\d,]+\s+[\d.]+ kB", text)


def test_the_dossier_tells_the_truth(tmp_path):
    offline = Offline(tmp_path, keys_of())
    text = text_of(offline.members["hospital 0"].review(tmp_path / "proposal.json"))
    assert "Every sample counts as a patient" not in text
    conduct(offline.connect(), offline.study)
    for message, _, reply in offline.received[3:]:
        request = unpack_request(message)[1]
        name, answer = type(request).__name__, Answer.unpack(reply)
        most = offline.proposal.rules[name].most
        row = re.search(rf"{name}\s+{re.escape(request.description())}\s+{most:,}\s+(.*)", text)
        assert row, name
        assert request.release == Release.STAYS or not row[1].startswith("not measured"), name
        assert all(part in row[1] for part in answer.disclosed or {})


def test_a_study_is_refitted_without_a_site_that_withdraws(tmp_path):
    offline = Offline(tmp_path, keys_of(sites=4))
    conduct(offline.connect(), offline.study)
    leaver, path = offline.members.pop("hospital 3"), tmp_path / "refit.json"
    leaver.withdraw(offline.proposal.digest)
    offline.proposal = offline.coordinator.propose(offline.study, path, without=["hospital 3"])
    with pytest.raises(Refusal, match="has not approved"):
        offline.connect()
    assert "learn the part of hospital 3" in text_of(offline.members["hospital 0"].review(path))

    for member in offline.members.values():
        member.approve(path, offline.proposal.digest)
    model, _ = conduct(offline.connect(), offline.study)
    keys = keys_of(sites=4)
    sheet = keys["data"]["samples"]
    keys["data"]["samples"] = sheet[sheet["hospital"] != "hospital 3"]
    assert model.pack() == oncofed.run(keys, baselines=False).model.pack()


def test_a_site_can_take_part_for_testing_only(tmp_path):
    keys = keys_of(sites=4, evaluation={"test_only": ["hospital 3"]})
    offline = Offline(tmp_path, keys)
    tester = offline.members["hospital 3"]
    tester.finish = write_own_results
    federation = offline.connect()
    model, results = conduct(federation, offline.study)
    federation.finish()

    sheet = keys["data"]["samples"]
    tested = sheet[sheet["hospital"] == "hospital 3"]
    others = keys_of(sites=4)
    others["data"]["samples"] = sheet.drop(tested.index)
    matrix = keys["data"]["matrix"].loc[tested["sample_id"]]
    predicted = oncofed.predict(model, matrix)
    without = oncofed.predict(oncofed.run(others, baselines=False).model, matrix)
    pd.testing.assert_frame_equal(predicted, without)
    accuracy = (predicted["prediction"].to_numpy() == tested["type"].to_numpy()).mean()
    assert results.sites["hospital 3"].federated["accuracy"].value == pytest.approx(accuracy)
    report = next(tester.folder.glob("studies/*/report.html"))
    assert "It took part for testing only." in text_of(report)


def test_a_sites_own_report_explains_the_model_and_cannot_stop_the_study(tmp_path, caplog):
    offline = Offline(tmp_path, keys_of(explain={"enabled": True}))
    offline.members["hospital 0"].finish = write_own_results
    offline.members["hospital 1"].finish = lambda *_: (tmp_path / "absent").read_text()
    federation = offline.connect()
    conduct(federation, offline.study)
    federation.finish()
    assert "Site 'hospital 1': The site met a problem" in caplog.text
    text = text_of(next(offline.members["hospital 0"].folder.glob("studies/*/report.html")))
    assert "What joining gained" in text and "Sample by sample" in text


def test_the_commands(members, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text('task = "classification"\nlabel = "type"\n')

    def run(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    digest = run("coordinator", "propose", "hub", "study.toml", "--out", "p.json").strip()
    run("site", "approve", "site 0", "p.json", digest)
    run("site", "withdraw", "site 0", digest[:12])
    assert re.search(
        rf"{digest[:12]} +withdrawn.*intact: 2 entries", run("site", "audit", "site 0"), re.S
    )
    assert re.search(
        rf"not running.*missing +Oslo.*{digest[:12]} +Proposed",
        run("coordinator", "status", "hub"),
        re.S,
    )
