import numpy as np
import pandas as pd
import pytest
from sksurv.compare import compare_survival
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg
from support import study_of, tables

import oncofed
from oncofed.data.follow_up import follow_up
from oncofed.errors import InputError
from oncofed.learning import concordance, kaplan_meier

LINEAR = {"network": "linear", "rounds": 5}


def cohort(samples=400, log_hazard=lambda x: x[:, 0] - 0.6 * x[:, 1], features=6):
    """Hospitals differ in their baseline hazard, and whole days make ties."""
    matrix, sheet = tables(samples, features, signal=0)
    random = np.random.default_rng(1)
    hazard = np.exp(log_hazard(matrix.to_numpy() - 10) + 0.3 * (sheet.index % 3))
    event, end = random.exponential(300 / hazard), random.uniform(0, 900, samples)
    return matrix, sheet.assign(days=np.minimum(event, end).round(), died=1 * (event <= end))


def survival(matrix, sheet, data=None, **keys):
    keys = {"task": "survival", "label": None, "time": "days", "event": "died"} | keys
    return study_of(matrix, sheet, data, **{"training": LINEAR} | keys)


def harrell(sheet, risk):
    return concordance_index_censored(sheet["died"] == 1, sheet["days"], np.asarray(risk))[0]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    matrix, sheet = cohort(1500)
    folder = tmp_path_factory.mktemp("survival") / "out"
    done, test = oncofed.run(survival(matrix, sheet), folder), sheet[sheet["split"] == "test"]
    return folder, done.results, test, oncofed.predict(folder, matrix.loc[test["sample_id"]])


def test_the_linear_model_is_the_pooled_stratified_fit():
    matrix, sheet = cohort()
    training = {"network": "linear", "validation": 0, "penalty": 1e-8}
    study = survival(matrix, sheet, training=training, features={"scaling": "standard"})
    risk = oncofed.predict(oncofed.run(study, baselines=False).model, matrix)["prediction"]
    rows = (sheet["split"] == "train").to_numpy()
    own, values = sheet[rows], matrix.to_numpy(float)
    fit = PHReg(
        own["days"], values[rows], own["died"], strata=own["hospital"], ties="breslow"
    ).fit()
    np.testing.assert_allclose(risk, (values - values[rows].mean(0)) @ fit.params, atol=5e-3)


def test_the_hidden_layer_finds_a_risk_that_no_linear_model_can():
    matrix, sheet = cohort(700, lambda x: 2 * abs(x[:, 0]) - 1.5, features=4)
    linear, neural = (
        oncofed.run(survival(matrix, sheet, training=training), baselines=False).results
        for training in (LINEAR, {"rounds": 40, "hidden": [32]})
    )
    assert linear.federated.metrics["c_index"].value < 0.58
    assert neural.federated.metrics["c_index"].value > 0.68


def test_local_training_serves_survival_too():
    training = {"algorithm": "fedavg", "rounds": 3, "hidden": [8], "batch": 64, "epochs": 5}
    results = oncofed.run(survival(*cohort(), training=training), baselines=False).results
    assert results.federated.metrics["c_index"].value > 0.65


def test_the_c_index_is_over_all_pairs_as_in_scikit_survival(large):
    _, results, test, answers = large
    found = results.federated.metrics["c_index"]
    assert found.value == pytest.approx(harrell(test, answers["prediction"]), abs=5e-3)
    draws = np.random.default_rng(0).integers(len(test), size=(60, len(test)))
    resampled = [harrell(test.iloc[rows], answers["prediction"].iloc[rows]) for rows in draws]
    assert (found.high - found.low) / 3.92 == pytest.approx(np.std(resampled), rel=0.3)
    constant = results.baselines["constant"].metrics["c_index"]
    assert (constant.low, constant.high) == pytest.approx((0.5, 0.5))


def test_a_histogram_with_one_patient_an_interval_gives_the_exact_index():
    random = np.random.default_rng(0)
    days, died, risk = (
        random.permutation(60),
        random.integers(2, size=60),
        random.integers(9, size=60),
    )
    histogram = np.zeros((2, 60, 9))
    histogram[died, days, risk] = 1
    exact = harrell({"days": days + 1, "died": died}, risk)
    assert concordance.index(concordance.pairs(histogram)) == pytest.approx(exact)


def test_curves_and_the_log_rank_test_agree_with_scikit_survival():
    random = np.random.default_rng(0)
    group = random.integers(2, size=300)
    days = np.minimum(random.geometric(0.15 + 0.05 * group), 12)
    # Only those who outlive the last interval are censored, so none counts half.
    events, censored = np.zeros((2, 2, 12))
    np.add.at(events, (group[days < 12], days[days < 12] - 1), 1)
    np.add.at(censored, (group[days == 12], 11), 1)
    times, expected, band = kaplan_meier_estimator(days < 12, days, conf_type="log-log")
    points = pd.DataFrame(kaplan_meier.curve(censored.sum(0), events.sum(0), 1, 5))[1:]
    at = times.searchsorted(points["time"])
    np.testing.assert_allclose(points["survival"], expected[at])
    np.testing.assert_allclose(points[["low", "high"]].T, band[:, at], atol=1e-6)
    _, p = compare_survival(Surv.from_arrays(days < 12, days), group)
    assert kaplan_meier.log_rank(censored, events) == pytest.approx(p)


def test_risk_groups_are_those_of_predict_and_respect_the_policy(large):
    folder, results, _, answers = large
    curves = pd.read_csv(folder / "figures" / "kaplan-meier.csv").groupby("Risk")["At risk"]
    assert curves.first().to_dict() == answers["risk_group"].value_counts().to_dict()
    assert curves.first().between(70, 130).all()
    assert curves.diff().max() <= -5
    assert curves.last().min() >= 5
    assert answers.groupby("risk_group")["prediction"].mean().idxmax() == "high"
    assert results.findings["risk-groups"]["log_rank_p"] < 1e-6
    assert "stratified by site" in (folder / "model" / "MODEL_CARD.md").read_text()


def test_a_site_with_few_events_gives_no_index_of_its_own(tmp_path):
    matrix, sheet = cohort(200)
    sheet.loc[(sheet["hospital"] == "hospital 0") & (sheet.index > 45), "died"] = 0
    sites = oncofed.run(survival(matrix, sheet), tmp_path / "out").results.sites
    assert "fewer than 5" in sites["hospital 0"].federated["c_index"].note
    assert sites["hospital 1"].federated["c_index"].value is not None


def test_covariates_and_a_second_matrix_join_the_model():
    values, sheet = cohort(600, lambda x: x[:, 0] + x[:, 3] + x[:, 5])
    proteome, rna = values.iloc[:, :3], values.iloc[:, 3:5].set_axis(["P0000", "P0001"], axis=1)
    sheet["age"], sheet["sex"] = 6 * values["P0005"].to_numpy(), ["f", "m"] * 300
    data = {"matrices": {"rna": {"matrix": rna}}}
    done = oncofed.run(survival(proteome, sheet, data, covariates=["age", "sex"]), baselines=False)
    markers = done.results.findings["explanation"]["topics"]["Risk"]["high"]["features"]
    assert set(markers[:3]) == {"P0000", "rna:P0000", "age"}
    answers = oncofed.predict(done.model, {"": proteome, "rna": rna}, samples=sheet)
    assert harrell(sheet, answers["prediction"]) > 0.78


def test_events_as_portals_write_them():
    sheet = pd.DataFrame({"t": ["1", "2.5", "0", "4"], "e": ["1:DECEASED", "Alive", "TRUE", "0"]})
    assert follow_up(sheet, "t", "e").tolist() == [[1, 1], [2.5, 0], [0, 1], [4, 0]]


def in_months(sheet):
    return sheet["days"] / np.where(sheet["hospital"] == "hospital 1", 30, 1)


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({"days": -1}, {}, "column 'days' holds '-1' for sample 'sample-"),
        ({"died": 2}, {}, "Write 1 for an event"),
        ({"died": 0}, {}, "Fewer than 5 training patients have an event"),
        ({"days": 0}, {}, "is at time 0"),
        ({"days": in_months}, {}, "hospital 1.*one unit of time"),
        ({"censored": 1}, {"event": "censored"}, "1 could mean censored or the event"),
    ],
)
def test_bad_follow_up_is_refused(change, keys, message):
    matrix, sheet = cohort(150)
    with pytest.raises(InputError, match=message):
        oncofed.run(survival(matrix, sheet.assign(**change), **keys), baselines=False)


def test_a_covariate_is_not_drowned_by_thousands_of_features():
    values, sheet = cohort(300, lambda x: 1.5 * x[:, 0], features=2001)
    proteome, sheet["age"] = values.iloc[:, 1:], values["P0000"].to_numpy()
    model = oncofed.run(survival(proteome, sheet, covariates=["age"]), baselines=False).model
    test = sheet[sheet["split"] == "test"]
    risk = oncofed.predict(model, proteome.loc[test["sample_id"]], samples=sheet)["prediction"]
    assert harrell(test, risk) > harrell(test, test["age"]) - 0.04
