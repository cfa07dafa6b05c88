"""Calibration, prediction sets and abstention."""

import numpy as np
import pytest
from scipy.stats import beta
from support import federation_of, study_of, tables

import oncofed
from oncofed.federation.in_process import InProcess
from oncofed.learning.histograms import counted, merged_starts, quantiles
from oncofed.site.operations.familiarity import ClassMeans, Strangeness
from oncofed.training.calibration import conformal_threshold
from oncofed.training.conduct import conduct
from oncofed.training.familiarity import held_out_steps, tolerance_limit

LINEAR = {"network": "linear", "rounds": 5}


class Watched(InProcess):
    """Keeps the last request of each kind, and its sums."""

    def sum(self, request):
        sums = super().sum(request)
        self.seen = getattr(self, "seen", {}) | {type(request): (request, sums)}
        return sums

    def workspaces(self):
        return [site.workspace for site in self._sites.values()]


def answers_on_test(model, matrix, sheet):
    rows = sheet[sheet["split"] == "test"]
    return oncofed.predict(model, matrix.loc[rows["sample_id"]]), rows["type"].to_numpy()


@pytest.fixture(scope="module")
def overlapping():
    """Classes that overlap, with 3,000 test samples."""
    matrix, sheet = tables(samples=4000, features=12, classes=4, signal=0.55)
    sheet["split"] = np.where(sheet.index < 1000, "train", "test")
    done = oncofed.run(study_of(matrix, sheet, training=LINEAR), baselines=False)
    return done.results.findings["trust"], *answers_on_test(done.model, matrix, sheet)


def test_the_calibration_error_is_that_of_the_predictions(overlapping):
    found, answers, truth = overlapping
    confidence = answers.filter(regex="^p_").max(axis=1)
    gaps = ((answers["prediction"] == truth) - confidence).groupby(confidence // 0.1).sum()
    assert found["expected_calibration_error"] == pytest.approx(gaps.abs().sum() / 3000, abs=5e-4)
    assert found["expected_calibration_error"] < 0.04
    assert sum(point["samples"] for point in found["reliability"]) == 3000
    assert min(point["samples"] for point in found["reliability"]) >= 5


def test_prediction_sets_hold_the_true_class_as_often_as_promised(overlapping):
    found, answers, truth = overlapping
    sets = answers["prediction_set"].str.split("; ")
    covered = np.mean([true in own for true, own in zip(truth, sets, strict=True)])
    assert (answers["prediction"] == truth).mean() < 0.85
    assert 0.935 < covered < 0.97
    assert found["coverage"]["value"] == pytest.approx(covered, abs=1e-3)
    assert found["mean_set_size"] == pytest.approx(sets.map(len).mean(), abs=1e-3)
    assert (sets.str[0] == answers["prediction"]).all()


def test_few_familiar_samples_are_refused(overlapping):
    found, answers, _ = overlapping
    assert found["abstention"]["value"] == pytest.approx(answers["abstain"].mean(), abs=1e-3)
    assert 0.01 < answers["abstain"].mean() < 0.06


def test_an_overconfident_recipe_is_cooled():
    matrix, sheet = tables(samples=400, features=60, sites=1, signal=0.1)
    training = {"algorithm": "fedavg", "rounds": 1, "epochs": 30, "learning_rate": 0.2}
    model = oncofed.run(study_of(matrix, sheet, training=training), baselines=False).model
    assert model.network.scale < 0.7


@pytest.mark.parametrize("training", [LINEAR, LINEAR | {"validation": 0}], ids=["folds", "none"])
def test_a_new_cancer_is_refused_with_a_reason(training):
    matrix, sheet = tables(samples=750, features=40, classes=5, signal=1)
    new = (sheet["type"] == "type 4").to_numpy()
    study = study_of(matrix[~new], sheet[~new], training=training)
    model = oncofed.run(study, baselines=False).model
    answers = oncofed.predict(model, matrix[new])
    assert answers["abstain"].mean() > 0.9
    assert answers["reason"][answers["abstain"]].str.startswith("unfamiliar tissue: ").all()
    assert answers["prediction"].isin(model.outcome.names["classes"]).all()
    assert oncofed.predict(model, matrix[new][:1])["reason"][0] == answers["reason"][0]
    assert answers_on_test(model, matrix, sheet[~new])[0]["abstain"].mean() < 0.1


@pytest.mark.parametrize(
    "training",
    [LINEAR, LINEAR | {"folds": 2}, {"algorithm": "fedavg", "rounds": 1, "hidden": [4]}],
    ids=["five folds", "two folds", "averaging"],
)
def test_the_threshold_is_set_on_validation_patients_and_singles_nobody_out(training):
    matrix, sheet = tables(samples=300)
    sheet.loc[1:15, "type"], sheet.loc[21:28, "type"] = "small", "tiny"
    study, federation = federation_of(study_of(matrix, sheet, training=training), Watched)
    model, _ = conduct(federation, study)
    request, sums = federation.seen[ClassMeans]
    left_out = 0
    for site in federation.workspaces():
        examples = site.training()
        held_out = examples.places.numpy() < request.held_out[examples.targets.numpy()]
        assert set(examples.samples[held_out]) <= set(site.scored("validation").examples.samples)
        left_out += held_out.sum()
    spare = model.outcome.values["samples"] - sums["samples"]
    assert federation.seen[Strangeness][1]["histogram"].sum() == left_out == spare.sum()
    assert sums["samples"].min() >= 5
    assert ((spare == 0) | (spare >= 5)).all()


def test_thresholds_do_not_depend_on_the_test_samples():
    matrix, sheet = tables()
    moved = matrix.add(3.0 * (sheet["split"] == "test").to_numpy(), axis=0)
    first, second = (
        oncofed.run(study_of(one, sheet, training=LINEAR), baselines=False).model
        for one in (matrix, moved)
    )
    assert first.trust.pack() == second.trust.pack()


def test_a_study_too_small_to_hold_anyone_out_says_so(tmp_path):
    matrix, sheet = tables(samples=20, classes=2, sites=1, signal=2)
    sheet["split"] = np.where(sheet.index < 14, "train", "test")
    done = oncofed.run(study_of(matrix, sheet), tmp_path / "out", baselines=False)
    assert not oncofed.predict(done.model, matrix)["abstain"].any()
    html = (tmp_path / "out" / "report.html").read_text()
    assert "cannot tell unfamiliar tissue" in html
    assert "not calibrated" in html


def test_each_class_gives_up_about_two_fifths_if_it_can():
    below = np.array([[0, 20, 40, 60, 100], [0, 0, 0, 6, 12], [0, 0, 0, 0, 0], [0, 3, 3, 3, 9]])
    assert held_out_steps(below, np.array([[100], [12], [7], [9]]), 5).tolist() == [2, 3, 0, 0]
    assert held_out_steps(below[1:], np.array([[12], [7], [9]]), 5) is None


def test_the_conformal_threshold_is_an_order_statistic():
    edges, scores = np.linspace(0, 1, 10001), np.sort(np.random.default_rng(0).random(199))
    assert scores[9] - 1e-4 < conformal_threshold(counted(scores, edges), edges) <= scores[9]
    assert conformal_threshold(counted(scores[:18], edges), edges) == 0


def test_the_tolerance_limit_is_the_least_that_gives_the_confidence():
    edges, scores = np.arange(500.0), np.arange(400.0)
    rank = tolerance_limit(counted(scores, edges), edges) + 1
    # The share of a population above the r-th of n values is Beta(n + 1 - r, r).
    assert beta.cdf(0.05, 401 - rank, rank) >= 0.9 > beta.cdf(0.05, 402 - rank, rank - 1)


def test_quantiles_and_merged_bins():
    values, edges = np.random.default_rng(0).normal(size=5000), np.linspace(-4, 4, 201)
    found = quantiles(counted(values, edges), edges, np.array([0.1, 0.5, 0.9]))
    np.testing.assert_allclose(found, np.quantile(values, [0.1, 0.5, 0.9]), atol=0.01)
    assert merged_starts(np.array([1, 4, 0, 7, 5, 2]), 5) == [0, 2, 4]
