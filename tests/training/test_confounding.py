"""The confounding verdict, and sites that are left out of training."""

import numpy as np
import pandas as pd
import pytest
from support import study_of, tables

import oncofed

LINEAR = {"network": "linear", "rounds": 5}


def run(matrix, sheet, out=None, **keys):
    keys = {"training": LINEAR, "features": {"min_observed": 0}} | keys
    return oncofed.run(study_of(matrix, sheet, **keys), out, baselines=False).results


def test_mixed_sites_with_values_missing_at_random_are_clear():
    matrix, sheet = tables(samples=400)
    matrix = matrix.mask(np.random.default_rng(1).random(matrix.shape) < 0.1)
    found = run(matrix, sheet).findings["confounding"]
    assert found["checks"] == dict.fromkeys(("classes", "site", "missingness"), "clear")


def test_a_site_that_gives_the_class_away_raises_the_alarm(tmp_path):
    matrix, sheet = tables(samples=400)
    own = (sheet["type"] == "type 0") | ((sheet["type"] == "type 1") & (sheet.index % 7 > 0))
    sheet["hospital"] = sheet["type"].where(own, "general")
    found = run(matrix, sheet, tmp_path / "out").findings["confounding"]
    training, test = sheet[sheet["split"] == "train"], sheet[sheet["split"] == "test"]
    commonest = training.groupby("hospital")["type"].agg(lambda types: types.mode()[0])
    guessed = (test["hospital"].map(commonest) == test["type"]).mean()
    assert found["scores"]["site"]["value"] == pytest.approx(guessed)
    assert found["single_site_classes"] == ["type 0", "type 2"]
    opening = (tmp_path / "out" / "report.html").read_text().split("</section>")[0]
    assert "Confounding alarm: " in opening
    assert "Confounding alarm" in (tmp_path / "out" / "model" / "MODEL_CARD.md").read_text()


def test_panels_that_differ_by_class_raise_the_alarm():
    matrix, sheet = tables(samples=300)
    for number in range(3):
        matrix.iloc[(sheet["type"] == f"type {number}").to_numpy(), number] = np.nan
    found = run(matrix, sheet).findings["confounding"]
    assert found["checks"]["missingness"] == found["verdict"] == "alarm"
    assert found["scores"]["missingness"]["value"] == 1
    complete = run(matrix, sheet, features={"min_observed": 0.9}).findings["confounding"]
    assert complete["verdict"] == "clear"


def test_values_missing_for_being_low_are_only_a_caution():
    matrix, sheet = tables(samples=300, signal=1)
    found = run(matrix.mask(matrix < 9.5), sheet).findings["confounding"]
    assert found["scores"]["missingness"]["value"] > 0.8
    assert found["checks"]["missingness"] == "caution"


def test_one_site_cannot_be_cleared():
    assert run(*tables(sites=1)).findings["confounding"]["verdict"] == "caution"


def test_nothing_is_cleared_without_test_samples():
    matrix, sheet = tables()
    assert run(matrix, sheet.assign(split="train")).findings["confounding"]["verdict"] is None


def test_survival_that_only_follows_missing_values_raises_the_alarm():
    matrix, sheet = tables(samples=400, signal=0)
    early = (sheet["type"] == "type 0").to_numpy()
    matrix.iloc[early, :3] = np.nan
    sheet["days"] = np.random.default_rng(0).exponential(np.where(early, 30, 900))
    keys = {"task": "survival", "label": None, "time": "days", "event": "died"}
    found = run(matrix, sheet.assign(died=1), **keys).findings["confounding"]
    assert found["checks"]["missingness"] == "alarm"


def test_missing_antibodies_give_the_cancer_away(shared):
    overrides = {"features.min_observed": 0, "training": LINEAR, "explain.enabled": False}
    study = shared / "studies" / "tcga-protein-arrays.toml"
    results = oncofed.run(study, overrides=overrides, baselines=False).results
    assert results.findings["confounding"]["checks"]["missingness"] == "alarm"


def test_leaving_a_site_out_scores_a_model_that_never_saw_it(tmp_path):
    matrix, sheet = tables(samples=300)
    last = (sheet["hospital"] == "hospital 2").to_numpy()
    sheet.loc[last & (sheet.index < 60), "type"] = "local"
    results = run(matrix, sheet, tmp_path / "out", evaluation={"leave_one_site_out": True})
    found = results.findings["leave-one-site-out"]
    others = oncofed.run(study_of(matrix[~last], sheet[~last], training=LINEAR), baselines=False)
    right = oncofed.predict(others.model, matrix[last])["prediction"] == sheet["type"][last].values
    own = found["sites"]["hospital 2"]
    assert (own["examples"], own["unknown_class"]) == (100, 20)
    assert own["metrics"]["accuracy"]["value"] == pytest.approx(right.mean(), abs=0.021)
    table = pd.read_csv(tmp_path / "out" / "figures" / "leave-one-site-out.csv")
    mean = found["mean"]["accuracy"]
    assert mean["low"] < table["Left out of training"].mean() == pytest.approx(mean["value"])
    assert (table["Left out of training low"] < table["Left out of training"]).all()


def test_a_site_for_testing_only_teaches_nothing(tmp_path):
    matrix, sheet = tables(samples=240)
    last = (sheet["hospital"] == "hospital 2").to_numpy()
    study = study_of(matrix, sheet, training=LINEAR, evaluation={"test_only": ["Hospital 2"]})
    done = oncofed.run(study, tmp_path / "out")
    without = oncofed.run(study_of(matrix[~last], sheet[~last], training=LINEAR), baselines=False)
    answers = oncofed.predict(without.model, matrix[last])
    pd.testing.assert_frame_equal(oncofed.predict(done.model, matrix[last]), answers, atol=1e-4)
    table = pd.read_csv(tmp_path / "out" / "figures" / "testing-sites.csv")
    accuracy = (answers["prediction"] == sheet["type"][last].values).mean()
    assert table.iloc[:, :3].to_numpy().tolist() == [["hospital 2", 80, pytest.approx(accuracy)]]
