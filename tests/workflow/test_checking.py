import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import study_of, tables
from typer.testing import CliRunner

import oncofed
from oncofed.cli.app import app
from oncofed.data import quality

STUDY = 'task = "classification"\nlabel = "type"\n'
FILES = 'matrix = "m.csv"\nsamples = "s.csv"\n'


def save(folder, **shape):
    matrix, sheet = tables(**shape)
    matrix.to_csv(folder / "m.csv")
    sheet.to_csv(folder / "s.csv", index=False)


def test_clean_files_are_ready_with_nothing_to_look_at():
    (checked,) = oncofed.check(study_of(*tables(features=200)))
    assert (checked.ready, checked.findings) == (True, [])


def test_planted_faults_are_found_and_users_text_stays_text(tmp_path):
    matrix, sheet = tables(features=200)
    matrix.iloc[1] = matrix.iloc[0]
    matrix.iloc[3] = matrix.iloc[2] + 0.01 * matrix.iloc[4]
    matrix.iloc[5, 60:] = np.nan
    matrix.iloc[6] += 5
    matrix.loc[(sheet["type"] != "type 0").to_numpy(), "P0007"] = np.nan
    sheet["type"] = sheet["type"].replace("type 0", "=<script>")
    sheet.loc[7, "type"], sheet.loc[8, "hospital"] = "typo", "annex"
    (checked,) = oncofed.check(study_of(matrix, sheet), tmp_path, umap=False)

    mend = [finding.text for finding in checked.findings if finding.blocks]
    assert [text.split(".")[0] for text in mend] == [
        "annex has 1 patients, and needs 10",
        "Identical samples: sample-0000 and sample-0001",
    ]
    page = checked.report.read_text()
    assert "Not ready" in page and "here: typo" in page and "<script>" not in page
    assert "Nearly identical samples: sample-0002 and sample-0003." in page
    outliers = pd.read_csv(tmp_path / "figures" / "outliers.csv")
    assert set(outliers["Sample"]) == {"sample-0005", "sample-0006"}
    enriched = pd.read_csv(tmp_path / "figures" / "enriched.csv")
    assert enriched[["Type", "Feature"]].to_numpy().tolist() == [["'=<script>", "P0007"]]


def test_enrichment_follows_the_papers_thresholds():
    types = np.repeat(["a", "b", "small"], [20, 20, 9])
    values = np.full((49, 4), np.nan)
    for feature, (in_a, in_b) in enumerate([(10, 7), (9, 0), (20, 8), (0, 20)]):
        values[:in_a, feature] = values[20 : 20 + in_b, feature] = values[40:, feature] = 1
    assert quality.enriched(values, types).to_numpy().tolist() == [
        ["a", 0, 0.5, 0.35],
        ["b", 3, 1, 0],
    ]


def test_the_report_shows_replicates_and_instruments(tmp_path):
    matrix, sheet = tables(samples=40, features=60)
    again = matrix.rename("{} again".format) + 0.1 * matrix.to_numpy()[::-1]
    again.iloc[0] = matrix.iloc[0].to_numpy()[::-1]
    sheet = pd.concat(
        [sheet.assign(Instrument="A"), sheet.assign(sample_id=again.index, Instrument="B")]
    )
    keys = study_of(pd.concat([matrix, again]), sheet, {"replicates": "patient", "site": None})
    (checked,) = oncofed.check(keys, tmp_path, umap=False)
    runs = pd.read_csv(tmp_path / "figures" / "replicates.csv", index_col="Run")
    assert set(runs.index[~runs["Kept"]]) == {"sample-0000", "sample-0000 again"}
    assert runs.loc["sample-0001", "Pearson r"] == pytest.approx(
        matrix.iloc[1].corr(again.iloc[1]), abs=1e-5
    )
    assert "Same Instrument" in checked.report.read_text()


def test_each_site_gets_a_verdict_even_if_another_cannot_be_read(tmp_path):
    save(tmp_path, samples=30)
    sites = f'[sites.broken]\nmatrix = "gone.csv"\nsamples = "s.csv"\n[sites.good]\n{FILES}'
    (tmp_path / "study.toml").write_text(STUDY + sites)
    words = ["check", str(tmp_path / "study.toml"), "--out", str(tmp_path / "out"), "--no-umap"]
    result = CliRunner().invoke(app, words)
    assert result.exit_code == 1
    assert "broken: NOT READY" in result.output and "good: ready" in result.output
    assert "gone.csv" in (tmp_path / "out" / "1-broken" / "report.html").read_text()
    assert [one.name for one in oncofed.check(tmp_path / "study.toml", site="Good")] == ["good"]


def test_a_real_site_is_checked_with_its_own_files_and_policy(tmp_path):
    save(tmp_path, samples=30)
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "site.toml").write_text(f"[data]\n{FILES}[policy]\nmin_patients = 50\n")
    (checked,) = oncofed.check(tmp_path / "study.toml", files=tmp_path / "site.toml")
    assert "has 30 patients, and needs 50" in checked.findings[0].text


def test_the_umap_keeps_types_apart(tmp_path):
    save(tmp_path, samples=24, classes=2, signal=3)
    (tmp_path / "study.toml").write_text(f"{STUDY}[data]\n{FILES}")
    # Interpreted, so few samples take seconds; compiling takes a minute.
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    words = [sys.executable, "-m", "oncofed", "check", "study.toml"]
    subprocess.run(words, cwd=tmp_path, env=environment, check=True)
    points = pd.read_csv(tmp_path / "quality" / "figures" / "map-1.csv", index_col="Group")
    groups = points[["UMAP 1", "UMAP 2"]].groupby("Group")
    assert np.linalg.norm(groups.mean().diff().iloc[1]) > 3 * groups.std().max(axis=None)
