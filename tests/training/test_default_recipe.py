import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import federation_of, study_of, tables

import oncofed
from oncofed.federation.in_process import InProcess
from oncofed.training.conduct import conduct
from oncofed.training.folds import _runs


def probabilities(keys, matrix):
    model = oncofed.run(keys, baselines=False).model
    return oncofed.predict(model, matrix).filter(like="p_").to_numpy()


def rings(samples=500):
    """Classes that no line separates."""
    matrix, sheet = tables(samples, 4, signal=0)
    radius = np.hypot(matrix.P0000 - 10, matrix.P0001 - 10).to_numpy()
    return matrix, sheet.assign(type=np.where(radius < 1.18, "inner", "outer"))


@pytest.mark.parametrize(
    "tables_", [rings(), tables(400, 700, signal=0.1)], ids=["narrow", "projected"]
)
def test_the_model_does_not_depend_on_the_partition(tables_):
    matrix, sheet = tables_
    pooled, *others = (
        probabilities(study_of(matrix, sheet, {"site": site}, training={}), matrix)
        for site in (None, "hospital", "type")
    )
    assert pooled.std() > 0.05
    for federated in others:
        np.testing.assert_allclose(federated, pooled, atol=0.01)


def test_validation_turns_to_the_hidden_layer_where_it_is_needed():
    results = oncofed.run(study_of(*rings(), training={}), baselines=False).results
    assert results.chosen["share of the hidden layer"] > 0.5
    assert results.federated.metrics["accuracy"].value > 0.85


@pytest.mark.parametrize(("samples", "features"), [(180, 20), (100, 900), (400, 700)])
def test_the_linear_model_is_pooled_logistic_regression(samples, features):
    matrix, sheet = tables(samples, features, signal=0.15)
    training = {"network": "linear", "penalty": 0.2, "validation": 0}
    keys = study_of(matrix, sheet, training=training, features={"scaling": "standard"})
    rows = (sheet.split == "train").to_numpy()
    z = ((matrix - matrix[rows].mean()) / matrix[rows].std(ddof=0)).to_numpy(float)
    pooled = LogisticRegression(C=1 / (0.2 * rows.sum()), tol=1e-8).fit(z[rows], sheet.type[rows])
    np.testing.assert_allclose(probabilities(keys, matrix), pooled.predict_proba(z), atol=3e-3)


def test_changing_test_samples_changes_nothing_that_is_learnt():
    matrix, sheet = tables()
    before = oncofed.run(study_of(matrix, sheet), baselines=False).model
    test = (sheet.split == "test").to_numpy()
    matrix[test] = np.where(np.arange(20) % 2, np.nan, matrix[test] + 3)
    sheet.loc[test, "type"] = np.resize(["type 0", "never seen"], test.sum())
    after = oncofed.run(study_of(matrix, sheet.drop([0, 5])), baselines=False).model
    assert after.pack() == before.pack()


def test_the_seed_decides_the_model():
    first, again, other = (
        oncofed.run(study_of(*tables(), seed=seed), baselines=False).model.pack()
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_grid_is_chosen_on_validation_loss():
    keys = study_of(*rings(), grid={"network": ["linear", "mlp"]}, training={"rounds": 60})
    results = oncofed.run(keys, baselines=False).results
    linear, hidden = (row["validation_loss"] for row in results.grid)
    assert hidden < linear
    assert results.chosen["network"] == "mlp"


def test_no_fold_holds_fewer_of_a_class_than_the_floor():
    random = np.random.default_rng(0)
    for total in range(1, 80):
        patients = np.bincount(random.integers(120, size=total), minlength=120)
        for edges in np.linspace(0, 1, 6), np.array([0, 0.2, 1]):
            run = _runs(patients, edges, 5)
            sizes = np.bincount(run[run >= 0], patients[run >= 0])
            assert not len(sizes) or (2 <= len(sizes) < len(edges) and sizes.min() >= 5)
            assert total < 15 or sizes.sum() == total


@pytest.mark.parametrize("stop_at", [3, 20, 50, -2])
def test_an_interrupted_study_resumes_from_its_last_round(tmp_path, stop_at):
    class Counting(InProcess):
        stop, sums = None, 0

        def exchange(self, number, request):
            if number == self.stop:
                raise KeyboardInterrupt
            self.sums += request.release != "stays at the site"
            return super().exchange(number, request)

    keys = study_of(*tables())
    study, whole = federation_of(keys, Counting)
    expected, _ = conduct(whole, study)
    first, second = (federation_of(keys, Counting, folder=tmp_path)[1] for _ in range(2))
    first.stop = stop_at % whole.requests_made
    with pytest.raises(KeyboardInterrupt):
        conduct(first, study)
    assert conduct(second, study)[0].pack() == expected.pack()
    assert first.sums + second.sums == whole.sums
