"""Each published recipe, from tables to baselines, report and predictions, and resumed."""

import numpy as np
import pandas as pd
import pytest
from published import NARROW, STUDIES, screen, subtyping

from oncofed import predict, run
from oncofed.errors import InputError, Interrupted
from oncofed.federation.in_process import InProcess
from oncofed.site.operations.local_training import TrainLocally


@pytest.mark.parametrize("name", STUDIES)
def test_a_recipe_learns_resumes_reports_and_predicts(name, tmp_path, monkeypatch):
    keys, out, exchange, rounds = STUDIES[name](), tmp_path / "out", InProcess.exchange, []

    def failing_once(federation, number, request):
        for answer in exchange(federation, number, request):
            if isinstance(request, TrainLocally) and answer[0] == federation.sites[0]:
                rounds.append(request.round)
                if len(federation.sites) > 1 and request.round == 2 and None not in rounds:
                    rounds.append(None)
                    raise Interrupted("The link is down.")
            yield answer

    with monkeypatch.context() as patch:
        patch.setattr(InProcess, "exchange", failing_once)
        with pytest.raises(Interrupted):
            run(keys, out)
        done = run(keys, out)
    assert rounds[rounds.index(None) + 1] == 2
    unbroken = run(keys, overrides={"explain.enabled": False}, baselines=False)
    assert done.model.network.pack() == unbroken.model.network.pack()

    results = done.results
    assert results.local.keys() == results.sites.keys()
    for scored in (results.federated, results.baselines["pooled"]):
        if results.headline == "nrmse":
            assert scored.metrics["nrmse"].value < 0.6
        else:
            assert scored.metrics["macro_auroc"].value > 0.7
    assert ("warm_start" in results.baselines) == (name not in ("procanfdl", "hfdl"))
    report = (out / "report.html").read_text()
    assert ("REFINED maps" in report) == keys["recipe"].startswith("refined")

    if (matrix := keys["data"].get("matrix")) is None:
        described = keys["data"]["drug_features"]
        answers = predict(out / "model", drug_features=described).set_index("drug")
        assert answers["prediction"].corr(described.set_index("drug")["a"]) > 0.8
    else:
        alone, among = predict(out / "model", matrix[:1]), predict(out / "model", matrix)
        pd.testing.assert_frame_equal(alone, among[: len(alone)], atol=1e-4)


def test_exact_leaves_are_not_those_that_averaging_gives():
    leaves = [
        run(STUDIES[name](), baselines=False).model.network.weights["mean"]
        for name in ("forest", "exact leaves")
    ]
    assert np.abs(leaves[0] - leaves[1]).max() > 0.01


@pytest.mark.parametrize(("share", "from_sites"), [(0.2, False), (0, True)])
def test_maps_come_from_the_coordinators_share_or_else_from_sums(share, from_sites):
    training = NARROW | {"rounds": 1, "coordinator_share": share}
    done = run(screen("refined-cnn", training=training), baselines=False)
    maps = done.results.findings["refined-maps"]
    assert maps.keys() == {"samples", "descriptors"}
    for of, one in maps.items():
        assert one["from_sites"] == from_sites
        assert done.model.network.weights[f"arms.{of}.pixels"].tolist() == one["pixels"]


@pytest.mark.parametrize(("each", "differ"), [(2, True), (6, False)])
def test_sites_that_hold_some_of_the_drugs_are_found_to_differ(each, differ):
    overrides = {"data.simulate_sites": 3, "data.drugs_per_site": each, "training.rounds": 1}
    results = run(screen("ann"), overrides=overrides, baselines=False).results
    assert results.findings["heterogeneity"]["drugs"]["differ"] == differ


def test_twenty_sites_may_hold_a_few_pairs_each():
    results = run(
        screen("refined-drf"), overrides={"data.simulate_sites": 20}, baselines=False
    ).results
    assert len(results.sites) == 20 and results.federated.metrics["nrmse"].value < 1


@pytest.mark.parametrize(
    ("training", "message"),
    [({"network": "refined-drf"}, "needs task"), ({"per_drug": True}, "needs a drug study")],
)
def test_a_network_that_does_not_suit_the_task_is_refused(training, message):
    with pytest.raises(InputError, match=message):
        run(subtyping("procanfdl", training))
