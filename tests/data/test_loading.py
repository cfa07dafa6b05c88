import io

import numpy as np
import pandas as pd
import pytest

from oncofed.data.loading import load_cohort, sheet_for
from oncofed.data.reading import read_matrices
from oncofed.data.replicates import correlations
from oncofed.errors import InputError
from oncofed.study.loading import load_study


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


MATRIX = table("gene,a,b,c,d\nTP53,1,2,3,4\nMYC,5,6,7,8\n")


def load(sheet, matrix=MATRIX, task=None, **source):
    data = {"matrix": matrix, "samples": None if sheet is None else table(sheet), **source}
    study = load_study((task or {"task": "classification", "label": "type"}) | {"data": data})
    return load_cohort(study.data, study)


def test_samples_are_joined_by_name_and_the_rest_are_counted():
    cohort = load("Sample ID,Type\nc,x\nz,y\nA,y\nb,NA\n")
    assert list(cohort.sheet.index) == ["c", "A"]
    assert cohort.values.tolist() == [[3, 7], [1, 5]]
    assert cohort.sheet["type"].tolist() == ["x", "y"]
    assert cohort.notes == {
        "samples without a row in the sheet": 1,
        "samples without a row in the matrix": 1,
        "samples without a label": 1,
    }


def test_the_column_of_identifiers_is_the_one_that_matches():
    cohort = load("plex,sample_name,raw file,type\n1,T1,D:\\x\\b.raw,x\n1,T2,D:\\x\\a.raw,y\n")
    assert list(cohort.sheet.index) == ["b", "a"]


def test_a_marker_status_of_minus_is_a_class():
    assert load("id,type\na,+\nb,-\nc,n/a\n").sheet["type"].tolist() == ["+", "-"]


def test_a_platform_is_a_column_or_a_name():
    sheet = "id,type,Machine,who\na,x,Orbitrap,1\nb,y,orbitrap,1\n"
    assert load(sheet, platform="machine").platforms.tolist() == ["Orbitrap"] * 2
    cohort = load(sheet, platform="DIA", patient="who")
    assert (cohort.platforms.tolist(), cohort.patients.tolist()) == (["DIA"] * 2, ["1"] * 2)


def test_covariates_for_new_samples_are_read_as_in_training():
    sheet = table("name,Age\nB,unknown\nz,1\na,70\n")
    assert sheet_for(sheet, ["a", "b"], ["age"]).fillna("")["age"].to_dict() == {"a": "70", "b": ""}
    with pytest.raises(InputError, match="no row for sample 'c'"):
        sheet_for(sheet, ["a", "c"], ["age"])


def test_filters():
    sheet = "id,type,tissue,tumour\na,x,Primary,70%\nb,x,normal,90\nc,y,primary,10\nd,y,primary,\n"
    cohort = load(sheet, keep={"tissue": "primary", "tumour": {"min": 20}})
    assert list(cohort.sheet.index) == ["a"]
    assert cohort.notes == {
        "samples filtered out by tissue": 1,
        "samples filtered out by tumour": 2,
    }
    with pytest.raises(InputError, match="the column holds Primary, normal"):
        load(sheet, keep={"tissue": ["tumor"]})


@pytest.mark.parametrize(
    ("sheet", "source", "message"),
    [
        ("id,type\na,x\nb,y\na,y\n", {}, "'a' appears twice in column 'id', in rows 1 and 3"),
        ("id,type\n1,x\n2,y\n", {}, "no sample in common: the matrix has 'a'.* the sheet '1'"),
        ("sample_id,who,type\n1,a,x\n2,b,y\n", {}, "no sample in common"),
        ("id,kind\na,x\n", {}, "no column 'type'"),
        ("id,type\na,\n", {}, "no sample is left"),
        ("id,type,who\na,x,\n", {"patient": "who"}, "'who' is empty for sample 'a'"),
        ("id,type,of\na,x,1\nb,y,1\n", {"replicates": "of"}, "replicates of '1' differ in 'type'"),
        (None, {}, "names no sample sheet"),
    ],
)
def test_faults_are_explained(sheet, source, message):
    with pytest.raises(InputError, match=message):
        load(sheet, **source)


def test_replicates_are_filtered_and_averaged():
    random = np.random.default_rng(0)
    truth = random.normal(20, 3, (6, 50))
    values = truth[[0, 1, 0, 2, 3, 4, 5]] + random.normal(0, 0.2, (7, 50))
    values[0, 0] = np.nan
    matrix = pd.DataFrame(values, list("abcdefg")).add_prefix("P")
    sheet = "run,type,of\na,x,s1\nb,x,s1\nc,x,s1\nd,y,s2\ne,y,s2\nf,y,s3\ng,y,\n"
    cohort = load(sheet, matrix, replicates="of")
    assert list(cohort.sheet.index) == list(cohort.patients) == ["s1", "s3", "g"]
    expected = [np.nanmean(values[[0, 2]], axis=0), values[5], values[6]]
    np.testing.assert_allclose(cohort.values, expected, rtol=1e-6)
    assert cohort.notes == {
        "runs that disagree with their replicates": 3,
        "replicate runs merged": 1,
    }
    np.testing.assert_allclose(correlations(values, values), matrix.T.corr(), atol=1e-5)


def test_anndata_and_gct_bring_their_own_sheet(tmp_path):
    import anndata

    data = anndata.AnnData(pd.DataFrame({"TP53": [1.0, 2.0]}, ["a", "b"]))
    data.obs["Type"] = pd.Categorical(["x", "y"])
    data.write_h5ad(tmp_path / "m.h5ad")
    (tmp_path / "m.gct").write_text("#1.3\n1\t2\t0\t1\nid\ta\tb\ntype\tx\ty\nTP53\t1\t2\n")
    for matrix in (data, tmp_path / "m.h5ad", tmp_path / "m.gct"):
        cohort = load(None, matrix)
        assert cohort.sheet["type"].to_dict() == {"a": "x", "b": "y"}
        assert cohort.values.tolist() == [[1], [2]]


def test_an_outcome_inside_the_matrix_is_not_a_feature():
    both = "sample_id,days,dead,TP53\na,100,1,5\nb,200,0,6\n"
    task = {"task": "survival", "time": "days", "event": "dead"}
    assert load(both, table(both), task).features == ["TP53"]
    mutated = load("id,TP53\na,0\nb,1\n", task={"task": "classification", "label": "TP53"})
    assert mutated.features == ["TP53", "MYC"]


def test_several_matrices_join_alike_in_a_study_and_for_prediction():
    rna = table("sample_id,TP53\nB,256\na,1024\n")
    matrices = {"protein": MATRIX, "rna": {"matrix": rna, "scale": "linear"}}
    cohort = load("id,type\na,x\nb,y\nc,y\n", None, matrices=matrices)
    assert cohort.features == ["protein:TP53", "protein:MYC", "rna:TP53"]
    assert cohort.values.tolist() == [[1, 5, 10], [2, 6, 8]]
    assert cohort.notes["samples missing from one of the matrices"] == 2
    by_default = load("id,type\na,x\n", None, matrices={"rna": rna}, scale="linear")
    assert by_default.values.tolist() == [[10]]
    joined = read_matrices({"protein": MATRIX, "rna": rna}, features=cohort.features)
    assert (joined.samples, joined.features) == (["a", "b"], cohort.features)


def test_a_drug_study_may_lack_either_file():
    task = {"task": "drug-response"}
    assert load(None, None, task).values.shape == (0, 0)
    assert load("sample_id\na\nb\n", None, task).values.shape == (2, 0)
    assert list(load(None, MATRIX, task).sheet.index) == list("abcd")
