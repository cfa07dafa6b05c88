import numpy as np
import pytest
from support import study_of, tables

from oncofed.errors import InputError
from oncofed.study.loading import load_study
from oncofed.workflow.sites import load_rehearsal


def sites_of(keys):
    return load_rehearsal(load_study(keys)).sites


def two_samples_each():
    matrix, sheet = tables(400)
    return matrix, sheet.assign(patient=[f"P{number // 2}" for number in range(400)])


def test_a_patient_at_two_sites_is_on_one_side_at_both():
    matrix, sheet = two_samples_each()
    other = sheet[1::2].assign(patient=sheet.patient[1::2].str.lower())
    keys = study_of(matrix, sheet, {"site": None, "split": None})
    first, second = sites_of(
        keys | {"sites": {"a": {"samples": sheet[::2]}, "b": {"samples": other[::-1]}}}
    ).values()
    assert set(first.patients[first.test]) == {
        name.upper() for name in second.patients[second.test]
    }
    assert 0.12 < first.test.mean() < 0.28


def test_simulated_sites_are_even_and_keep_patients_whole():
    sites = sites_of(
        study_of(*two_samples_each(), {"site": None, "split": None, "simulate_sites": 4})
    )
    assert [len(site) for site in sites.values()] == [100] * 4
    assert sum(len(set(site.patients)) for site in sites.values()) == 200


def test_one_sample_of_each_test_patient():
    keys = study_of(*two_samples_each(), {"site": None, "split": None})
    (whole,) = sites_of(keys).values()
    (site,) = sites_of(keys | {"evaluation": {"one_sample_per_patient": True}}).values()
    assert sorted(site.patients[site.test]) == sorted(set(whole.patients[whole.test]))
    assert (~site.test).sum() == (~whole.test).sum()


def test_cohorts_are_dealt_whole_around_the_fixed_one():
    matrix, sheet = tables(sites=10)
    dealing = {
        "site": None,
        "cohort": "hospital",
        "fixed_cohort": "Hospital 4",
        "simulate_sites": 4,
    }
    deals = [
        [
            set(site.sheet.hospital)
            for site in sites_of(study_of(matrix, sheet, dealing, seed=seed)).values()
        ]
        for seed in (0, 1)
    ]
    for deal in deals:
        assert deal[0] == {"hospital 4"}
        assert [len(cohorts) for cohorts in deal[1:]] == [3, 3, 3]
        assert len(set.union(*deal)) == 10
    assert deals[0] != deals[1]


def test_a_patient_on_both_sides_of_a_declared_split_is_refused():
    with pytest.raises(InputError, match="patient 'P0' has both training and test samples"):
        sites_of(study_of(*two_samples_each()))


def test_sites_whose_splits_disagree_about_a_patient_are_refused():
    matrix, sheet = two_samples_each()
    sites = {"a": {"samples": sheet[::2]}, "b": {"samples": sheet[1::2]}}
    with pytest.raises(InputError, match="a training patient at another"):
        sites_of(study_of(matrix, sheet, {"site": None}, sites=sites))


def test_an_unknown_side_is_named():
    matrix, sheet = tables()
    sheet["split"] = np.where(sheet.index == 7, "dev", sheet.split.str.upper())
    with pytest.raises(InputError, match="holds 'dev' for sample 'sample-0007'"):
        sites_of(study_of(matrix, sheet))
