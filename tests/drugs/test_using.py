"""What users do with a drug model: predict, explain, read the report, deploy."""

import numpy as np
import pandas as pd
import pytest
from consortia import Offline
from screens import library, library_study, screen, study_of
from typer.testing import CliRunner

from oncofed import explain, predict, run
from oncofed.cli.app import app
from oncofed.errors import InputError
from oncofed.training.conduct import conduct

SMILES = {"Drug-A": "CCO", "Drug-B": "c1ccccc1", "Drug-C": "CC(=O)NC", "Drug-D": "ClCCCl"}


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    keys, out = study_of(*screen(), explain={}), tmp_path_factory.mktemp("listed") / "out"
    keys["data"]["structures"] = pd.DataFrame(SMILES.items(), columns=["drug", "smiles"])
    run(keys, out, baselines=False)
    return out


@pytest.fixture(scope="module")
def compounds(tmp_path_factory):
    structures, responses = library()
    structures.loc[7, "smiles"] = "C1CC"
    out = tmp_path_factory.mktemp("compounds") / "out"
    run(library_study(structures, responses, 2, explain={}), out)
    return out


def test_drugs_are_ranked_for_a_new_sample_in_the_studys_units(listed):
    sample = screen(seed=5)[0][:1] * 0 + 10
    sample["P0000"] += 2
    sample["P0001"] -= 2
    answers = predict(listed / "model", sample)
    assert list(answers.columns[:4]) == ["sample_id", "drug", "prediction", "rank"]
    assert answers["drug"].tolist() == ["Drug-B", "Drug-A", "Drug-C", "Drug-D"]
    np.testing.assert_allclose(answers["prediction"], [1, 2, 6, 9], atol=0.4)
    assert answers.nlargest(1, "relative_sensitivity")["drug"].item() == "Drug-B"


def test_the_model_abstains_on_every_drug_for_an_unfamiliar_sample(listed):
    samples = screen(seed=5)[0][:2] * 0 + 10
    samples.iloc[1] += np.tile([9, -9], 6)
    answers = predict(listed / "model", samples)
    assert answers["abstain"].tolist() == [False] * 4 + [True] * 4
    assert answers["reason"].iloc[-1].startswith("unfamiliar tissue")


def test_the_command_says_what_reading_merged_and_which_scale_it_answers_in(listed, tmp_path):
    genes = screen()[0][:3].T
    pd.concat([genes, genes[:2]]).to_csv(tmp_path / "new.csv")
    words = ["predict", listed / "model", tmp_path / "new.csv", "--out", tmp_path / "out.csv"]
    said = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output
    assert "features averaged: 2" in said and "ln IC50, where low is sensitive: 4" in said
    assert len(pd.read_csv(tmp_path / "out.csv")) == 12


def test_every_new_compound_is_answered_under_its_own_name(compounds):
    new = {
        "P1-23": "CCCCc1ccc([N+](=O)[O-])cc1",
        "P12-3": "CCCCc1ccc(Cl)cc1",
        "p1 23": "CCCCc1ccc(O)cc1",
        "007": "C1CC",
        "blank": None,
    }
    table = pd.DataFrame(new.items(), columns=["name", "smiles"])
    answers = predict(compounds / "model", structures=table)
    assert answers["drug"].tolist() == list(new)
    np.testing.assert_allclose(answers["prediction"], [6, 5, 4, np.nan, np.nan], atol=0.5)
    assert answers["abstain"].tolist() == [False, False, False, True, True]
    with pytest.raises(InputError, match="--structures"):
        predict(compounds / "model")


def test_a_model_of_listed_drugs_abstains_on_new_compounds(listed):
    sample, new = screen()[0][:1], pd.DataFrame({"smiles": ["OCC"]})
    answer = predict(listed / "model", sample, structures=new).iloc[0]
    known = predict(listed / "model", sample).set_index("drug")["prediction"]
    assert answer["abstain"] and answer["prediction"] == pytest.approx(known["Drug-A"], abs=1e-3)


def test_an_explanation_finds_the_genes_of_a_drug(listed):
    sample = screen()[0][:1] * 0 + 11
    table = explain(listed / "model", sample, of="Drug-C")
    assert set(table["feature"][:2]) == {"P0002", "P0011"} and (table["shap"][:2] < 0).all()
    change = table.attrs["output"] - table.attrs["baseline"]
    assert table["shap"].sum() == pytest.approx(change, rel=0.02)


def test_reports_show_the_baseline_the_responses_and_what_was_skipped(listed, compounds):
    page = (listed / "report.html").read_text("utf-8")
    for words in ("Drug mean", "Drug-C", "Histograms of ln IC50", "Waterfall plots", "Pooled corr"):
        assert words in page
    assert "cannot parse (compound 007)" in (compounds / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["classes", "pairs", "compounds"])
def test_a_deployment_gives_the_rehearsals_model(name, tmp_path):
    keys = {
        "classes": study_of(*screen(), task="drug-sensitivity"),
        "pairs": study_of(*screen(), hold_out="pairs"),
        "compounds": library_study(*library(), training={"rounds": 3}),
    }[name]
    consortium = Offline(tmp_path, keys)
    model, _ = conduct(consortium.connect(), consortium.study)
    assert model.network.pack() == run(keys, baselines=False).model.network.pack()
