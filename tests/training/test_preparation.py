import numpy as np
import pandas as pd
import pytest
from support import study_of, tables

import oncofed
from oncofed.errors import InputError
from oncofed.study.loading import load_study
from oncofed.workflow.sites import load_rehearsal

QUICK = {"network": "linear", "validation": 0}


def run(matrix, sheet, data=None, **keys):
    return oncofed.run(study_of(matrix, sheet, data, training=QUICK, **keys), baselines=False)


def own_files(matrix, sheet, matrices):
    return {
        name: {"matrix": matrices.get(name, matrix), "samples": rows}
        for name, rows in sheet.groupby("hospital")
    }


def test_scaling_is_that_of_each_platforms_pooled_training_samples():
    matrix, sheet = tables()
    sheet["machine"] = np.where(sheet.index % 2, "A", "B")
    matrix[(sheet.machine == "B").to_numpy()] *= 0.3
    matrix = matrix.mask(np.random.default_rng(0).random(matrix.shape) < 0.2)
    done = run(matrix, sheet, {"platform": "machine"}, features={"scaling": "standard"})
    training = (sheet.split == "train").to_numpy()
    groups = matrix[training].groupby(sheet.machine[training].to_numpy())
    np.testing.assert_allclose(done.model.preparation.centre, groups.mean(), rtol=1e-5)
    np.testing.assert_allclose(1 / done.model.preparation.gain, groups.std(ddof=0), rtol=1e-4)


def test_an_outlier_hardly_moves_the_robust_scale():
    matrix, sheet = tables(600)
    clean = run(matrix, sheet).model.preparation.gain[0, 0]
    matrix.iloc[1, 0] += 60
    assert run(matrix, sheet).model.preparation.gain[0, 0] == pytest.approx(clean, rel=0.1)
    assert (
        run(matrix, sheet, features={"scaling": "standard"}).model.preparation.gain[0, 0]
        < clean / 2
    )


def test_rare_classes_and_features_are_dropped_and_spellings_merged():
    matrix, sheet = tables()
    sheet.loc[[1, 2, 3, 4], "type"] = "rare"
    sheet.loc[50:70, "type"] = sheet.type[50:71].str.upper()
    sheet.loc[80:, "type"] = sheet.type[80:].replace({"type 2": "the third"})
    matrix.iloc[5:, 3] = np.nan
    done = run(matrix, sheet, synonyms={"The Third": "type 2"}, features={"min_observed": 0})
    classes = sorted(name.lower() for name in done.results.outcome["classes"])
    assert (classes, done.results.outcome["too_small"]) == (
        ["type 0", "type 1", "type 2"],
        ["rare"],
    )
    assert done.model.preparation.features == list(matrix.columns.drop("P0003"))


def test_a_sites_short_feature_list_has_its_cost_reported():
    matrix, sheet = tables()
    short = {"hospital 0": matrix.iloc[:, 4:], "hospital 1": matrix.iloc[:, 2:]}
    account = run(
        matrix, sheet, {"site": None}, sites=own_files(matrix, sheet, short)
    ).results.features
    assert (account.offered, account.kept) == (20, 18)
    assert account.by_site["hospital 0"] == {"measured": 16, "lacking": 2, "cost": 2}
    assert account.by_site["hospital 2"] == {"measured": 20, "lacking": 0, "cost": 0}


def test_not_detected_lies_low_but_not_measured_is_the_mean():
    matrix, sheet = tables(400, 100, signal=0.2)
    random = np.random.default_rng(0)
    complete = matrix + np.linspace(-2, 3, 100).astype("f4")
    matrix = complete.mask(complete - 9 < random.logistic(size=matrix.shape))
    keys = study_of(matrix, sheet, training=QUICK)
    preparation = oncofed.run(keys, baselines=False).model.preparation
    estimated = preparation.centre + preparation.undetected / preparation.gain
    assert np.nanmean(estimated - complete.where(matrix.isna()).mean().to_numpy()) == pytest.approx(
        0, abs=0.25
    )

    keys["data"] |= {"matrix": matrix.iloc[:, 1:], "site": None}
    (cohort,) = load_rehearsal(load_study(keys)).sites.values()
    prepared = preparation.apply(cohort, np.arange(400)).numpy()
    assert (prepared[:, 0] == 0).all()
    assert (prepared[matrix.iloc[:, 1].isna(), 1] < -0.3).all()


def test_a_samples_loading_does_not_change_its_prediction():
    matrix, sheet = tables(features=250, signal=0.15)
    assert not run(matrix, sheet).results.features.normalised
    done = run(matrix + np.random.default_rng(0).normal(0, 2, (180, 1)).astype("f4"), sheet)
    assert done.results.features.normalised
    as_given, brighter = (
        oncofed.predict(done.model, matrix + shift).filter(like="p_") for shift in (0, 5)
    )
    pd.testing.assert_frame_equal(as_given, brighter, atol=1e-3)


def test_sites_on_different_scales_are_refused():
    matrix, sheet = tables()
    sites = own_files(matrix, sheet, {"hospital 1": 2 ** (2 * matrix)})
    with pytest.raises(InputError, match="'hospital 1' seems to hold linear intensities"):
        run(matrix, sheet, {"site": None}, sites=sites)


def test_batch_correction_equals_the_pooled_least_squares_fit():
    matrix, sheet = tables(300, 6)
    random = np.random.default_rng(0)
    keep = (sheet.hospital != "hospital 0") | (sheet.type != "type 0")  # an unbalanced design
    matrix += random.normal(0, 2, (3, 6)).astype("f4")[sheet.index % 3]
    matrix = matrix.mask(random.random(matrix.shape) < 0.15)
    preparation = run(matrix, sheet[keep], features={"correct_sites": True}).model.preparation
    ours = np.array(list(preparation.site_effects.values())) / preparation.gain
    for at, feature in enumerate(matrix):
        rows = (keep & (sheet.split == "train") & matrix[feature].notna().to_numpy()).to_numpy()
        design = pd.get_dummies(sheet[rows][["hospital", "type"]]).to_numpy(float)
        effects = np.linalg.lstsq(design, matrix[feature][rows], rcond=None)[0][:3]
        np.testing.assert_allclose(ours[:, at], effects - effects.mean(), atol=1e-3)


@pytest.mark.parametrize(
    ("data", "features", "message"),
    [
        ({"site": "type"}, {"correct_sites": True}, "Site 'type 0' holds one class only"),
        ({"site": "pair"}, {"correct_sites": True}, "No shared class links"),
        ({"platform": "machine"}, {}, "Platform 'B' holds one class only, 'type 3'"),
    ],
)
def test_a_correction_that_would_erase_a_class_is_refused(data, features, message):
    matrix, sheet = tables(classes=4)
    sheet["pair"] = np.where(sheet.type < "type 2", "first", "second")
    sheet["machine"] = np.where(sheet.type == "type 3", "B", "A")
    with pytest.raises(InputError, match=message):
        run(matrix, sheet, data, features=features)


def test_a_laboratory_left_out_is_classified_after_per_sample_normalisation(shared):
    folder = shared / "data" / "ecoli_five_labs_dia"
    data = {"matrix": folder / "proteome.parquet", "samples": folder / "samples.csv", "site": "lab"}
    study = {"task": "classification", "label": "condition", "data": data}
    overrides = {"evaluation.test_only": ["lab_E"], "evaluation.test_fraction": 1e-9}
    results = oncofed.run(study, overrides=overrides, baselines=False).results
    assert results.features.normalised
    assert results.federated.metrics["accuracy"].value >= 0.98
