import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tomli_w
from sklearn import metrics
from support import study_of, tables

import oncofed
from oncofed.cli.app import main
from oncofed.data import synthetic
from oncofed.errors import InputError, OncofedError
from oncofed.extras import require
from oncofed.federation.in_process import InProcess


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*words):
        monkeypatch.setattr(sys, "argv", ["oncofed", *map(str, words)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, "".join(capsys.readouterr())

    return call


def write_study(folder, matrix, sheet, **keys):
    matrix.to_csv(folder / "matrix.csv")
    sheet.to_csv(folder / "samples.csv", index=False)
    (folder / "study.toml").write_text(tomli_w.dumps(study_of("matrix.csv", "samples.csv", **keys)))
    return folder / "study.toml"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    matrix, sheet = tables(300, signal=0.4)
    sheet.loc[sheet.type == "type 2", "hospital"] = "hospital 2"
    oncofed.run(write_study(folder, matrix, sheet), folder / "out")
    return folder, matrix, sheet


def test_results_are_those_of_the_saved_models_predictions(finished, command):
    folder, _, sheet = finished
    words = "predict", folder / "out/model", folder / "matrix.csv", "--out", folder / "p.csv"
    assert command(*words)[0] == 0
    test = pd.read_csv(folder / "p.csv").merge(sheet).query("split == 'test'")
    results = json.loads((folder / "out/results.json").read_text())
    auroc = metrics.roc_auc_score(test.type, test.filter(like="p_type"), multi_class="ovr")
    assert results["federated"]["accuracy"]["value"] == (test.prediction == test.type).mean()
    assert results["federated"]["macro_auroc"]["value"] == pytest.approx(auroc, abs=1e-3)
    assert set(results["federated"]["accuracy"]) == {"value", "low", "high"}
    commonest = sheet.query("split == 'train'").type.mode()[0]
    assert results["majority"]["accuracy"]["value"] == (test.type == commonest).mean()


def test_federation_matches_pooling_and_beats_a_site_that_lacks_a_class(finished):
    results = json.loads((finished[0] / "out/results.json").read_text())
    accuracy = results["federated"]["accuracy"]["value"]
    assert accuracy == results["pooled"]["accuracy"]["value"]
    assert accuracy > results["local"]["hospital 0"]["accuracy"]["value"] + 0.1


def test_the_output_names_no_sample(finished):
    for path in (finished[0] / "out").rglob("*.*"):
        assert b"sample-0" not in path.read_bytes()
        assert b"patient-0" not in path.read_bytes()


def test_a_sample_gets_one_answer_however_it_is_given(finished):
    folder, matrix, _ = finished
    batch = oncofed.predict(folder / "out/model", matrix)
    for table in matrix[7:8], matrix[7:9].T, matrix[7:].iloc[:, ::-1].assign(unknown=1.0):
        alone = oncofed.predict(folder / "out/model", table)
        pd.testing.assert_series_equal(alone.iloc[0], batch.iloc[7], check_names=False, atol=1e-5)


def test_predict_abstains_on_a_sparse_sample_and_refuses_the_wrong_file(finished):
    folder, matrix, _ = finished
    sparse = matrix[:2].copy()
    sparse.iloc[1, 5:] = np.nan
    answers = oncofed.predict(folder / "out/model", sparse)
    assert answers.abstain[1]
    assert "only 5 of the model's features" in answers.reason[1]
    with pytest.raises(InputError, match="only 6 of the model's 20 features"):
        oncofed.predict(folder / "out/model", matrix.iloc[:, :6])
    with pytest.raises(InputError, match=r"another scale.*--scale linear"):
        oncofed.predict(folder / "out/model", 2**matrix)
    declared = oncofed.predict(folder / "out/model", 2**matrix, scale="linear")
    assert declared.prediction.equals(oncofed.predict(folder / "out/model", matrix).prediction)


def test_a_model_of_a_later_format_is_refused(finished, tmp_path):
    (tmp_path / "model.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="format 2"):
        oncofed.predict(tmp_path, finished[1])


def test_the_report_counts_test_samples_that_cannot_be_scored(tmp_path):
    matrix, sheet = tables(90)
    sheet.loc[[0, 5], "type"] = "only in testing"
    oncofed.run(write_study(tmp_path, matrix, sheet), tmp_path / "out", baselines=False)
    assert "Not in these scores: 2 test samples" in (tmp_path / "out/report.html").read_text()


def test_nothing_is_overwritten_unasked(tmp_path, command):
    study = write_study(tmp_path, *tables(90))
    words = "run", study, "--out", tmp_path / "out", "--no-baselines"
    assert command(*words)[0] == 0
    (tmp_path / "out/notes.txt").write_text("mine")
    code, printed = command(*words)
    assert code == 1
    assert "already exists" in printed
    assert command(*words, "--overwrite", "--set", "seed=1")[0] == 0
    assert (tmp_path / "out/notes.txt").read_text() == "mine"
    assert "other than a result" in command("run", study, "--out", tmp_path, "--overwrite")[1]


def test_the_demo_keeps_an_edited_study_file(tmp_path):
    (tmp_path / "results.json").write_text("{}")
    (tmp_path / "study.toml").write_text("seed = 3")
    with pytest.raises(InputError, match="has been edited"):
        oncofed.demo(tmp_path, overwrite=True)
    assert (tmp_path / "study.toml").read_text() == "seed = 3"


def test_an_interrupted_run_leaves_no_output_and_goes_on(tmp_path, monkeypatch):
    study, exchange, numbers = write_study(tmp_path, *tables()), InProcess.exchange, []

    def interrupted_once(self, number, request):
        numbers.append(number)
        if len(numbers) == 45:
            raise KeyboardInterrupt
        return exchange(self, number, request)

    monkeypatch.setattr(InProcess, "exchange", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        oncofed.run(study, tmp_path / "out", baselines=False)
    assert not (tmp_path / "out").exists()
    resumed = oncofed.run(study, tmp_path / "out", baselines=False)
    assert (numbers.count(44), numbers.count(45)) == (1, 2)
    assert resumed.model.pack() == oncofed.run(study, baselines=False).model.pack()
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("spoil", "overrides", "message"),
    [
        (None, ["colour=1"], "unknown key `colour`"),
        (None, ["label=grade"], "grade"),
        (None, ["data.matrix=absent.csv"], "absent.csv"),
        (None, ["training.learning_rate=1e9"], "lower training.learning_rate"),
        (lambda m, s: (0 * m + 1, s), [], "No feature varies"),
        (lambda m, s: (m, s.assign(type="same")), [], "only one class, 'same'"),
        (lambda m, s: (m, pd.concat([s, s[3:4].assign(type="x")])), [], "sample-0003"),
        (lambda m, s: (m.rename(index=lambda name: name[::-1]), s), [], "matrix.csv"),
        (lambda m, s: (m.assign(P0002=[*m.P0002[:-1], "high"]), s), [], "high"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(tmp_path, command, spoil, overrides, message):
    study = write_study(tmp_path, *(spoil(*tables()) if spoil else tables()))
    settings = [word for override in overrides for word in ("--set", override)]
    code, printed = command("run", study, "--out", tmp_path / "out", *settings)
    assert code == 1
    assert printed.startswith("Error: ")
    assert message in printed
    assert {path.name for path in tmp_path.iterdir()} == {"matrix.csv", "samples.csv", "study.toml"}


def test_the_procanfdl_experiment_with_six_sites_on_two_platforms():
    def laboratory(samples, cohorts, name, platform):
        matrix, sheet = synthetic.consortium(samples, 150, 4, cohorts, 0, name, platform)
        return {"matrix": matrix, "samples": sheet, "platform": platform}

    dealing = {"simulate_sites": 4, "cohort": "cohort", "fixed_cohort": "main-01"}
    study = {
        "task": "classification",
        "label": "cancer_type",
        "data": {"patient": "patient_id"},
        "sites": {
            "main": laboratory(400, 9, "main", "DIA") | dealing,
            "dia": laboratory(60, 3, "dia", "DIA"),
            "tmt": laboratory(150, 5, "tmt", "TMT"),
        },
        "training": {"network": "linear", "rounds": 1},
        "evaluation": {"repeats": 2},
    }
    done = oncofed.run(study)
    repeats = {name: scores["accuracy"] for name, scores in done.results.repeats.items()}
    assert len(done.results.sites) == 6
    assert repeats["federated"].low <= repeats["federated"].value <= repeats["federated"].high
    assert all(
        repeats["federated"].value > repeats[f"local.{site}"].value for site in done.results.sites
    )
    tmt = study["sites"]["tmt"]
    with pytest.raises(InputError, match="--platform: DIA, TMT"):
        oncofed.predict(done.model, tmt["matrix"])
    answers = oncofed.predict(done.model, tmt["matrix"], platform="tmt")
    assert (answers.prediction == tmt["samples"].cancer_type).mean() > 0.8


def test_help_imports_nothing_heavy():
    code = "import sys, oncofed.cli.app; print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_extra_gives_its_install_command():
    with pytest.raises(OncofedError, match=r"-m pip install 'oncofed\[umap\] @ file://"):
        require("not_installed_anywhere", "umap")


@pytest.mark.parametrize(("module", "extra"), [("json", "flare"), ("not_installed", "anndata")])
def test_an_extra_that_needs_an_older_python_says_so(module, extra, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OncofedError, match=r"under Python 3\.14"):
        patch.setattr(sys, "version_info", (3, 15, 0))
        require(module, extra)
