"""Real sites without the network: what they release, what they refuse, and how they resume."""

import json
import shutil
from contextlib import suppress

import numpy as np
import pytest
from consortia import Offline, keys_of

from oncofed.errors import Interrupted, Refusal
from oncofed.federation.flare import federation as deployed
from oncofed.federation.in_process import InProcess
from oncofed.models.model import Outcome
from oncofed.site.answer import Answer
from oncofed.site.deployment import Conversation
from oncofed.site.operations.outcome import Names, Survey
from oncofed.site.request import Release, pack_request, unpack_request
from oncofed.training.conduct import conduct

FIRST = "hospital 0"


def survey(*classes):
    notes = {"label": "type", "synonyms": {}}
    names = {"classes": list(classes or ["type 0", "type 1"])}
    return Survey(outcome=Outcome(task="classification", names=names, notes=notes), step=0)


@pytest.fixture
def offline(tmp_path):
    return Offline(tmp_path, keys_of())


def refusal(offline, message):
    return Answer.unpack(offline.conversations[FIRST](message)).refusal


def events(offline, site=FIRST):
    lines = offline.members[site].audit().path.read_text().splitlines()
    return [json.loads(line) for line in lines]


SCAFFOLD = {"algorithm": "scaffold", "rounds": 4, "hidden": [8]}


@pytest.mark.parametrize(
    "keys",
    [
        {"task": "classification", "explain": {"enabled": True}},
        {"task": "classification", "training": SCAFFOLD},
        {"task": "survival"},
        {"task": "drug-response"},
    ],
    ids=["classification", "scaffold", "survival", "drug-response"],
)
def test_a_study_cut_again_and_again_ends_with_the_rehearsals_model(tmp_path, keys):
    offline = Offline(tmp_path, keys_of(**keys))
    model, results = conduct(InProcess(offline.cohorts, offline.study), offline.study)

    # Every third new request is answered by two sites, and then everything restarts.
    seen = set()

    def cut(message, site):
        new = site == "hospital 1" and message not in seen
        seen.update([message] if new else [])
        return new and len(seen) % 3 == 0

    offline.cut, done, restarts = cut, None, -1
    while done is None:
        restarts += 1
        with suppress(Interrupted):
            done = conduct(offline.connect(journal=True), offline.study)
    assert restarts > 5
    assert done[0].pack() == model.pack()
    assert done[1] == results
    assert len(offline.members[FIRST].audit().history(offline.proposal.digest).answered) == (
        results.requests
    )


@pytest.mark.parametrize("task", ["classification", "survival", "drug-response"])
def test_the_coordinator_receives_no_identifier_and_no_unmasked_answer(tmp_path, task):
    offline = Offline(tmp_path, keys_of(task))
    conduct(offline.connect(), offline.study)
    plain = InProcess(offline.cohorts, offline.study)._sites
    sums = 0
    for message, site, reply in offline.received[3:]:
        assert b"sample-0" not in reply and b"patient-0" not in reply
        number, request = unpack_request(message)
        sent, true = Answer.unpack(reply), plain[site].answer(number, request)
        assert sent.disclosed == json.loads(json.dumps(true.disclosed))
        assert (sent.disclosed is not None) == (request.release == Release.DISCLOSURE)
        assert (sent.vector is not None) == (request.release == Release.SUM)
        if sent.vector is not None:
            sums += 1
            # A uniform mask is this small once in ten million million values.
            assert (np.abs(sent.vector - true.vector) > 2**20).all()
    assert sums > 30
    sent = [reply for _, site, reply in offline.received[3:] if site == FIRST]
    assert [one["size"] for one in events(offline)[1:]] == list(map(len, sent))


def test_counts_outlive_a_restart(offline):
    offline.connect().disclose(Names())
    offline.connect()
    assert "allows 1 requests of kind Names" in refusal(offline, pack_request(2, Names()))
    assert events(offline)[-1]["event"] == "refused"


def test_a_number_is_used_in_sequence_and_for_one_request(offline):
    offline.connect()
    assert "out of sequence" in refusal(offline, pack_request(2, survey()))
    first = offline.conversations[FIRST](pack_request(1, survey()))
    assert "not the one that was answered" in refusal(offline, pack_request(1, survey("type 2")))
    assert offline.conversations[FIRST](pack_request(1, survey())) == first
    assert [one["event"] for one in events(offline)[1:]] == [
        *("refused", "answered", "refused", "repeated")
    ]


def test_two_values_never_leave_under_one_mask(offline, monkeypatch):
    offline.connect()
    first = offline.conversations[FIRST](pack_request(1, survey()))
    monkeypatch.setattr(Survey, "perform", lambda *_: {"patients": np.array([1, 2])})
    assert offline.conversations[FIRST](pack_request(1, survey())) == first
    shutil.rmtree(next((offline.members[FIRST].folder / "studies").glob("*/state")))
    assert "can no longer be repeated" in refusal(offline, pack_request(1, survey()))


def test_a_kind_outside_the_study_a_malformed_request_and_another_version(offline, monkeypatch):
    from oncofed.site import request
    from oncofed.site.operations.survival import FollowRiskGroups

    offline.connect()
    assert "allows 0" in refusal(offline, pack_request(1, FollowRiskGroups(edges=np.zeros(2))))
    assert "malformed" in refusal(offline, b"import os")
    with monkeypatch.context() as patch:
        patch.setattr(request, "__version__", "9.9")
        newer = pack_request(1, Names())
    assert "Install the same version" in refusal(offline, newer)


def test_a_sites_own_error_stays_at_the_site(offline, monkeypatch, caplog):
    def fail(*_):
        raise ValueError("sample-0003 has 7.31")

    monkeypatch.setattr(Names, "perform", fail)
    with pytest.raises(Refusal, match="shown at the site only"):
        offline.connect().disclose(Names())
    assert "sample-0003" in caplog.text
    assert not any(b"sample-0003" in reply for _, _, reply in offline.received)


def test_an_altered_proposal_is_not_approved(offline):
    offline.proposal = offline.proposal.model_validate(
        offline.proposal.model_dump() | {"participants": offline.proposal.participants[:2]}
    )
    with pytest.raises(Refusal, match=r"'hospital 0', 'hospital 1', 'hospital 2'.*not approved"):
        offline.connect()


def test_the_sites_copy_of_the_proposal_is_checked(offline):
    path = next(offline.members[FIRST].folder.glob("studies/*/proposal.json"))
    path.write_text(path.read_text().replace('"seed": 0', '"seed": 1'))
    with pytest.raises(Refusal, match="altered after its approval"):
        offline.connect()


def test_data_that_change_need_a_new_proposal(offline):
    offline.connect().disclose(Names())
    member = offline.members[FIRST]
    member._cohort = member._cohort.take(np.arange(1, len(member._cohort)))
    with pytest.raises(Refusal, match="data have changed"):
        offline.connect()
    with pytest.raises(Refusal, match="from other data"):
        member.approve(offline.folder / "proposal.json", offline.proposal.digest)


def test_a_site_can_tighten_its_policy(offline):
    path = offline.members[FIRST].folder / "site.toml"
    path.write_text(path.read_text().replace("min_patients = 10", "min_patients = 60"))
    with pytest.raises(Refusal, match=r"Site 'hospital 0': .*at least 60 patients"):
        offline.connect()


def test_withdrawal_stops_a_running_study(offline):
    federation = offline.connect()
    federation.disclose(Names())
    offline.members[FIRST].withdraw(offline.proposal.digest[:12])
    with pytest.raises(Refusal, match="Site 'hospital 0': The site has withdrawn"):
        federation.sum(survey())
    assert not list(offline.members[FIRST].folder.glob("studies/*/state"))


def test_nothing_is_answered_before_a_study_is_named(offline):
    reply = Conversation(offline.members[FIRST].deployment())(pack_request(1, Names()))
    assert "first message" in Answer.unpack(reply).refusal


@pytest.mark.parametrize(
    ("alter", "complaint"),
    [
        (lambda answer: answer.pack()[:-9], "'hospital 1'.*malformed"),
        (lambda answer: answer.replace(vector=answer.vector[1:]).pack(), "'hospital 1'.*malformed"),
        (
            lambda answer: answer.replace(vector=answer.vector * 1.0).pack(),
            "'hospital 1'.*malformed",
        ),
        (lambda answer: answer.replace(disclosed={"a": np.nan}).pack(), "'hospital 1'.*not finite"),
        (
            lambda answer: answer.replace(disclosed={"a": "a" * 9999}).pack(),
            "'hospital 1'.*oversized",
        ),
        (lambda answer: answer.replace(check=1).pack(), "do not cancel"),
    ],
)
def test_the_coordinator_refuses_a_bad_answer(offline, monkeypatch, alter, complaint):
    monkeypatch.setattr(deployed, "LARGEST_DISCLOSURE", 5000)
    federation = offline.connect()
    offline.alter = lambda site, reply: alter(Answer.unpack(reply)) if site[-1] == "1" else reply
    with pytest.raises(Refusal, match=complaint):
        federation.sum(survey())
