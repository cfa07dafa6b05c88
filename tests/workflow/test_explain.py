import numpy as np
import pandas as pd
import pytest
from support import study_of, tables
from typer.testing import CliRunner

import oncofed
from oncofed.cli.app import app
from oncofed.errors import InputError
from oncofed.report.page import Figure, Page, walk
from oncofed.workflow.baselines import train_on
from oncofed.workflow.markers import site_explanation
from oncofed.workflow.sites import load_rehearsal

MATRIX, SHEET = tables()


@pytest.fixture(scope="module")
def model():
    return oncofed.run(study_of(MATRIX, SHEET), baselines=False).model


def test_the_reasons_add_up_to_what_predict_says(model):
    answer = oncofed.predict(model, MATRIX).set_index("sample_id").loc["sample-0005"]
    assert oncofed.explain(model, MATRIX, sample="sample-0005").attrs["of"] == answer["prediction"]
    logits = []
    for name in model.outcome.names["classes"]:
        table = oncofed.explain(model, MATRIX, sample="sample-0005", of=name)
        logits.append(table.attrs["baseline"] + table["shap"].sum())
    probabilities = np.exp(logits) / np.exp(logits).sum()
    np.testing.assert_allclose(probabilities, answer.filter(like="p_").astype(float), atol=1e-3)


def test_a_sample_has_the_same_reasons_alone_as_in_a_batch(model):
    alone = oncofed.explain(model, MATRIX.iloc[[7]])
    pd.testing.assert_frame_equal(alone, oncofed.explain(model, MATRIX, sample="sample-0007"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "180 samples. Name one with --sample"),
        ({"sample": "nobody"}, "no sample 'nobody'"),
        ({"sample": "sample-0001", "of": "melanoma"}, "no 'melanoma'. It has: type 0"),
    ],
)
def test_an_unclear_question_is_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        oncofed.explain(model, MATRIX, **options)


def test_the_command_prints_the_strongest_and_writes_all(model, tmp_path):
    model.save(tmp_path / "model")
    MATRIX.iloc[:1].assign(P0003=np.nan).to_csv(tmp_path / "new.csv")
    words = ["explain", tmp_path / "model", tmp_path / "new.csv", "--out", tmp_path / "why.csv"]
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    table = pd.read_csv(tmp_path / "why.csv")
    assert len(table) == 20
    assert table.loc[table["missing"], "feature"].tolist() == ["P0003"]
    assert result.output.splitlines()[1].split()[:2] == [
        table["feature"][0],
        f"{table['shap'][0]:+.3f}",
    ]


def test_a_sites_own_report_has_beeswarms_and_the_overlap(model):
    study = oncofed.load_study(study_of(MATRIX, SHEET))
    name, cohort = next(iter(load_rehearsal(study).sites.items()))
    own = train_on({name: cohort}, study, model.outcome)
    section = site_explanation(name, cohort, study, model, own)
    swarms = [block for block in walk([section]) if isinstance(block, Figure)]
    assert [swarm.frame["Feature"].nunique() for swarm in swarms] == [10, 10, 10]
    html = Page("Site", [section]).html()
    assert "Markers shared" in html
    assert "sample-0" not in html
