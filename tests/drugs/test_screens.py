"""From a screen's tables to what its sites hold: merging, splits, imputation and classes."""

import numpy as np
import pandas as pd
import pytest
from screens import files_of, library, library_study, screen, study_of

from oncofed.data.drugs import waterfall
from oncofed.errors import InputError
from oncofed.study.loading import load_study
from oncofed.workflow.sites import load_rehearsal


def held(keys):
    """Every site's responses, in one table."""
    sites = load_rehearsal(load_study(keys)).sites
    tables = [one.responses.assign(site=name) for name, one in sites.items()]
    return pd.concat(tables).sort_values(["sample_id", "drug"], ignore_index=True)


def test_repeated_measurements_are_averaged_and_counted():
    matrix, sheet, responses = screen(gaps=0)
    again = responses[:2].assign(value=responses["value"][:2] + 1, drug=["drug a", "DRUG-B"])
    keys = study_of(matrix, sheet, pd.concat([responses, again]))
    np.testing.assert_allclose(held(keys)["value"][:3], responses["value"][:3].add([0.5, 0.5, 0]))
    assert load_rehearsal(load_study(keys)).left_out["repeated responses merged"] == 2


def test_a_donor_in_two_screens_is_on_one_side_at_both():
    matrix, sheet, responses = screen()
    renamed = {name: f"other {name}" for name in matrix.index}
    other = (
        matrix.rename(renamed)[40:],
        sheet.replace({"sample_id": renamed}),
        responses.replace({"sample_id": renamed}),
    )
    sites = {"a": files_of(matrix, sheet, responses, split=None), "b": files_of(*other, split=None)}
    table = held({"task": "drug-response", "sites": sites})
    sides = table.groupby(table["sample_id"].str.removeprefix("other "))["test"]
    assert sides.nunique().max() == 1 and 0.1 < sides.first().mean() < 0.3


def test_a_held_out_structure_is_on_one_side_and_at_one_site_under_all_its_names():
    structures, responses = library()
    twice = [pd.concat([one, one.assign(drug="salt " + one["drug"])]) for one in library()]
    table = held(library_study(*twice))
    assert len(table) == 2 * len(responses) and 0.1 < table["test"].mean() < 0.3
    together = table.groupby(table["drug"].str.removeprefix("salt "))[["test", "site"]]
    assert (together.nunique() == 1).all(axis=None) and len(together) == len(structures)


def test_held_out_pairs_do_not_depend_on_the_sites():
    few, many = (held(study_of(*screen(), sites, hold_out="pairs")) for sites in (2, 7))
    assert few["test"].equals(many["test"]) and 0.1 < few["test"].mean() < 0.3
    assert few.groupby("sample_id")["test"].nunique().max() == 2


def test_sites_may_hold_some_of_the_drugs_each():
    matrix, sheet, responses = screen(drugs=8)
    keys = study_of(matrix, sheet, responses, 5, hold_out="pairs")
    keys["data"]["drugs_per_site"] = 3
    table = held(keys)
    assert len(table) == len(responses)
    assert table.groupby("site")["drug"].nunique().tolist() == [3] * 5


def test_a_drug_with_too_many_missing_responses_is_dropped():
    matrix, sheet, responses = screen(gaps=0)
    lacking = {"Drug-A": 59, "Drug-B": 60}
    turn = responses.groupby("drug").cumcount()
    responses = responses[turn >= responses["drug"].map(lacking).fillna(0)]
    keys = study_of(matrix, sheet, responses, task="drug-sensitivity", recipe="hfdl")
    assert sorted(set(held(keys)["drug"])) == ["Drug-A", "Drug-C", "Drug-D"]


def test_imputation_is_the_inverse_distance_mean_of_the_hundred_nearest():
    random = np.random.default_rng(0)
    features, responses = random.normal(size=(140, 6)), random.normal(size=(140, 3))
    responses[random.random(responses.shape) < 0.2] = np.nan
    expected = responses.copy()
    for row, drug in np.argwhere(np.isnan(responses)):
        distance = np.linalg.norm(features - features[row], axis=1)
        near = [at for at in distance.argsort()[1:101] if not np.isnan(responses[at, drug])]
        expected[row, drug] = np.average(responses[near, drug], weights=1 / distance[near])
    np.testing.assert_allclose(waterfall.impute(responses, features), expected, atol=1e-5)


def test_an_even_waterfall_is_cut_around_its_median():
    assert waterfall.thresholds(np.linspace(2, 12, 101)) == pytest.approx((2 + 5 / 1.2, 2 + 6))
    assert waterfall.classes(np.array([1, 2, 3, 4, 5]), 2, 4).tolist() == [2, 1, 1, 1, 0]


def test_a_bent_waterfall_is_cut_around_its_knee():
    curve = np.linspace(0, 1, 201) ** 8
    # x - x^8 is largest at x = 8^(-1/7).
    knee = 8 ** (-8 / 7)
    assert waterfall.thresholds(curve) == pytest.approx((knee / 1.2, knee * 1.2), rel=0.03)


def test_an_extreme_class_is_topped_up_to_a_twentieth():
    values = np.r_[-100, np.linspace(0, 1, 199)]
    labels = waterfall.classes(values, *waterfall.thresholds(values))
    assert labels.tolist() == [2] * 10 + [1] * 180 + [0] * 10


def test_test_responses_shape_neither_imputed_values_nor_thresholds():
    matrix, sheet, responses = screen()
    tested = responses["sample_id"].isin(sheet["sample_id"][sheet["split"] == "test"])
    altered = responses.assign(value=responses["value"] + 50 * tested)
    before, after = (
        held(study_of(matrix, sheet, one, task="drug-sensitivity", recipe="hfdl"))
        for one in (responses, altered)
    )
    pd.testing.assert_frame_equal(before[~before["test"]], after[~after["test"]])
    assert before["imputed"].any() and not (before["imputed"] & before["test"]).any()
    assert (after["label"][after["test"]] == waterfall.CLASSES.index("resistant")).all()


def test_the_direction_decides_which_end_is_sensitive():
    matrix, sheet, responses = screen()
    keys = study_of(matrix, sheet, responses, task="drug-sensitivity")
    low = held(keys)
    keys["data"]["responses"] = responses.assign(value=-responses["value"])
    keys["data"]["response"] = {"metric": "pIC50", "sensitive": "high"}
    assert held(keys)["label"].equals(low["label"])
    assert low.groupby("label")["value"].mean().is_monotonic_decreasing


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        ({"response": None}, {}, "Declare the responses"),
        ({}, {"hold_out": "drugs"}, "needs the compounds'"),
        ({}, {"drugs": ["Aspirin"]}, "none of the study's `drugs`"),
        ({"drugs_per_site": 2}, {}, "deals pairs"),
        ({"responses": screen()[2].assign(sample_id="X")}, {}, "names none of the study's"),
    ],
)
def test_a_study_that_cannot_work_is_refused(data, keys, message):
    study = study_of(*screen(), **keys)
    study["data"] |= data
    with pytest.raises(InputError, match=message):
        held(study)
