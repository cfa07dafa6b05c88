"""The default drug models, and their scores, against independent answers."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import pearsonr
from screens import QUICK, files_of, library, library_study, screen, study_of
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import MinMaxScaler

from oncofed import predict, run
from oncofed.data.drugs.waterfall import CLASSES
from oncofed.errors import InputError
from oncofed.learning.drugs.library import Library
from oncofed.study.loading import load_study
from oncofed.workflow.sites import load_rehearsal


def answered(keys, model):
    """The responses that the study holds, beside the model's predictions."""
    sites = load_rehearsal(load_study(keys)).sites.values()
    answers = predict(model, keys["data"]["matrix"])[["sample_id", "drug", "prediction"]]
    return pd.concat(one.responses for one in sites).merge(answers)


def nrmse(table):
    return np.sqrt(
        ((table["prediction"] - table["value"]) ** 2).mean() / table["value"].var(ddof=0)
    )


def test_without_gaps_the_linear_model_is_ridge_regression():
    matrix, sheet, responses = screen(gaps=0)
    training = {"network": "linear", "penalty": 0.5, "validation": 0}
    features = {"scaling": "standard", "normalise": "none"}
    keys = study_of(matrix, sheet, responses, training=training, features=features)
    answers = predict(run(keys, baselines=False).model, matrix)
    trained = (sheet["split"] == "train").to_numpy()
    z = (matrix - matrix[trained].mean()) / matrix[trained].std(ddof=0)
    wide = responses.pivot(index="sample_id", columns="drug", values="value")
    expected = Ridge(0.5 * trained.sum()).fit(z[trained], wide[trained]).predict(z)
    ours = answers.pivot(index="sample_id", columns="drug", values="prediction")
    np.testing.assert_allclose(ours, expected, atol=0.02)


@pytest.mark.parametrize("hold_out", ["samples", "pairs"])
def test_scores_are_those_of_the_predictions_whatever_the_partition(hold_out):
    few, many = (study_of(*screen(), sites, hold_out=hold_out) for sites in (2, 6))
    done = run(few)
    table = answered(few, done.model)
    other = answered(few, run(many, baselines=False).model)
    np.testing.assert_allclose(table["prediction"], other["prediction"], atol=0.01)

    test, training = table[table["test"]], table[~table["test"]]
    within = [pearsonr(one["value"], one["prediction"])[0] for _, one in test.groupby("drug")]
    scores = {name: one.value for name, one in done.results.federated.metrics.items()}
    assert scores["nrmse"] == pytest.approx(nrmse(test), abs=1e-4)
    assert scores["pearson"] == pytest.approx(test["value"].corr(test["prediction"]), abs=1e-4)
    assert scores["pearson_per_drug"] == pytest.approx(np.mean(within), abs=1e-4)
    assert scores["pearson_per_drug"] > 0.93
    means = test.assign(prediction=test["drug"].map(training.groupby("drug")["value"].mean()))
    baselines = {name: one.metrics["nrmse"].value for name, one in done.results.baselines.items()}
    assert baselines == pytest.approx({"drug_mean": nrmse(means), "pooled": nrmse(test)}, abs=1e-3)


def test_the_interval_of_nrmse_is_that_of_a_bootstrap_over_patients():
    keys = study_of(*screen(600), 2)
    done = run(keys, baselines=False)
    test = answered(keys, done.model).query("test")
    rows, random = list(test.groupby("sample_id").indices.values()), np.random.default_rng(0)
    draws = (random.integers(len(rows), size=len(rows)) for _ in range(300))
    values = [nrmse(test.iloc[np.concatenate([rows[at] for at in draw])]) for draw in draws]
    score = done.results.federated.metrics["nrmse"]
    assert score.high - score.low == pytest.approx(2 * 1.96 * np.std(values), rel=0.2)


def test_a_gap_is_filled_from_the_samples_other_drugs():
    """No gene tells these responses, so a sample must be recognised."""
    matrix, sheet, responses = screen(60, drugs=10, genes=100)
    random = np.random.default_rng(2)
    own = responses["sample_id"].map(pd.Series(random.normal(size=60), matrix.index))
    responses["value"] = own + random.normal(0, 0.2, len(responses))
    results = run(study_of(matrix, sheet, responses, hold_out="pairs"), baselines=False).results
    assert results.federated.metrics["nrmse"].value < 0.35


def test_shuffled_responses_are_not_predicted():
    matrix, sheet, responses = screen(300)
    shuffle = np.random.default_rng(0).permutation
    responses["value"] = responses.groupby("drug")["value"].transform(shuffle)
    results = run(study_of(matrix, sheet, responses), baselines=False).results
    naive = results.baselines["drug_mean"].metrics["nrmse"].value
    assert results.federated.metrics["nrmse"].value == pytest.approx(naive, rel=0.03)


def test_classes_are_scored_drug_by_drug_as_scikit_learn_does():
    keys = study_of(*screen(300), task="drug-sensitivity")
    done = run(keys, baselines=False)
    answers = predict(done.model, keys["data"]["matrix"]).drop(columns=["metric", "sensitive"])
    drugs = [
        one for _, one in answered(keys, done.model).query("test").merge(answers).groupby("drug")
    ]
    columns = [f"p_{name}" for name in CLASSES]
    area = np.mean([roc_auc_score(one["label"], one[columns], multi_class="ovr") for one in drugs])
    right = np.mean(
        [(one["prediction"].map(CLASSES.index) == one["label"]).mean() for one in drugs]
    )
    scores = done.results.federated.metrics
    assert scores["macro_auroc"].value == pytest.approx(area, abs=2e-3) and area > 0.9
    assert scores["accuracy"].value == pytest.approx(right)


def two_screens(**second):
    """The second is on another platform, and reports 100 - 10 x the first's values."""
    matrix, sheet, responses = screen(300)
    later = responses["sample_id"].isin(matrix.index[150:])
    turned = responses[later].assign(
        value=100 - 10 * responses["value"], drug=responses["drug"].str.lower()
    )
    second = {"response": {"metric": "kill", "sensitive": "high"}, "platform": "seq"} | second
    sites = {
        "a": files_of(matrix[:150], sheet, responses[~later], platform="array"),
        "b": files_of(2 * matrix[150:] + 3, sheet, turned, **second),
    }
    return {"task": "drug-response", "sites": sites, **QUICK}


def test_screens_on_two_scales_train_together_and_are_answered_in_their_own():
    keys = two_screens()
    model = run(keys, baselines=False).model
    for site in keys["sites"].values():
        answers = predict(model, site["matrix"], platform=site["platform"])
        assert set(answers["metric"]) == {site["response"]["metric"]}
        assert site["response"]["metric"] in answers.attrs["notes"][0]
        table = answers.assign(drug=answers["drug"].str.lower()).merge(
            site["responses"].assign(drug=site["responses"]["drug"].str.lower())
        )
        assert len(table) == len(site["responses"]) and nrmse(table) < 0.15
        assert set(answers["drug"][answers["rank"] == 1].mode().str.lower()) == {"drug-a"}


def test_sites_must_agree_on_a_metrics_direction():
    with pytest.raises(InputError, match="disagree on whether a low or a high"):
        run(two_screens(response={"metric": "LN_IC50", "sensitive": "high"}))


def test_the_gene_screen_keeps_what_varies_most_among_training_samples():
    matrix, sheet, responses = screen()
    matrix = 10 + (matrix - 10) * np.linspace(3, 1, 12, dtype="f4")
    tested = (sheet["split"] == "test").to_numpy()
    matrix.loc[tested, "P0011"] *= 5
    features = {"most_variable": 5, "scaling": "standard", "normalise": "none"}
    model = run(study_of(matrix, sheet, responses, features=features), baselines=False).model
    assert set(model.preparation.features) == set(matrix[~tested].var().nlargest(5).index)


def test_descriptors_that_are_mostly_zero_are_dropped_and_the_rest_scaled_to_their_range():
    matrix, sheet, responses = screen(60, drugs=12, genes=13, gaps=0)
    values = np.random.default_rng(0).normal(size=(12, 3))
    values[1:, 0], values[2:, 1] = 0, 0
    table = pd.DataFrame(values, columns=["rare", "some", "all"])
    keys = study_of(matrix, sheet, responses)
    keys["data"]["drug_features"] = table.assign(drug=responses["drug"].unique())
    outcome = run(keys, baselines=False).model.outcome
    assert outcome.names["descriptors"] == ["some", "all"]
    expected = MinMaxScaler().fit_transform(values[:, 1:])
    np.testing.assert_allclose(outcome.values["descriptors"], expected, atol=1e-5)


def test_compounds_are_scored_alike_whatever_the_partition():
    structures, responses = library()
    keys = library_study(structures, responses, 2)
    done, other = (run(one, baselines=False) for one in (keys, library_study(*library(), 5)))
    answers, others = (predict(one.model, structures=structures) for one in (done, other))
    both = answers.merge(others, on="drug")
    np.testing.assert_allclose(both["prediction_x"], both["prediction_y"], atol=0.01)
    held = pd.concat(one.responses for one in load_rehearsal(load_study(keys)).sites.values())
    test = held.query("test").merge(answers, on="drug")
    assert done.results.federated.metrics["nrmse"].value == pytest.approx(nrmse(test), abs=1e-4)
    assert nrmse(test) < 0.35
    assert b"compound 0" not in done.model.pack()


def test_new_compounds_are_scored_for_each_line():
    """Only lines with much of the first gene respond to what sets compounds apart."""
    (structures, alone), (matrix, sheet, _) = library(), screen(12, genes=4, drugs=1)
    strength = (matrix["P0000"] - 10).rename("strength").reset_index()
    table = alone.drop(columns="sample_id").merge(strength, how="cross")
    table["value"] = (table["value"] - table["value"].mean()) * (1 + table.pop("strength"))
    keys = library_study(structures, table)
    keys["data"] |= {"matrix": matrix, "samples": sheet[["sample_id"]]}
    assert run(keys, baselines=False).results.federated.metrics["nrmse"].value < 0.45


def test_the_sparse_product_and_its_gradient_are_the_dense_ones():
    random = torch.Generator().manual_seed(0)
    table = torch.randn(9, 7, generator=random).relu()
    table[3], table[:, 2] = 0, 0
    weights = torch.randn(7, 4, generator=random, requires_grad=True)
    ours, dense = Library(table, torch.arange(7) < 5).times(weights), table @ weights
    torch.testing.assert_close(ours, dense)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.sin().sum(), weights) for y in (ours, dense))
    )
