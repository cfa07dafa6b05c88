"""`convert`, `init` and `fetch`."""

import gzip
import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from support import tables
from typer.testing import CliRunner

import oncofed
from oncofed.cli.app import app
from oncofed.workflow.fetching import COHORTS, KEY
from oncofed.workflow.sites import load_rehearsal


def test_convert_writes_a_tidy_matrix_and_never_overwrites_unasked(tmp_path):
    source, out = tmp_path / "proteinGroups.txt", tmp_path / "m.parquet"
    source.write_text("Protein IDs\tIntensity 007\tReverse\nP1\t1024\t\nP2\t8\t+\n")
    result = CliRunner().invoke(app, ["convert", str(source), "--out", str(out)])
    assert "1 decoys dropped" in result.output
    assert pd.read_parquet(out).to_dict("list") == {"sample_id": ["007"], "P1": [10]}
    with pytest.raises(oncofed.OncofedError, match="already exists"):
        oncofed.convert(source, out)
    with pytest.raises(oncofed.OncofedError, match="'linear' or 'log2'"):
        oncofed.convert(source, scale="ln")
    assert oncofed.convert(str(out)).equals(oncofed.convert(source))


def test_init_drafts_a_study_that_loads(tmp_path):
    matrix, sheet = tables()
    (2**matrix).T.to_csv(tmp_path / "m.tsv", sep="\t")
    names = {"type": "Cancer Type", "patient": 'the "patient" id'}
    sheet.rename(columns=names).to_excel(tmp_path / "s.xlsx", index=False)
    out = oncofed.init(tmp_path / "m.tsv", tmp_path / "s.xlsx", tmp_path / "studies" / "s.toml")
    study = oncofed.load_study(out)
    assert (study.label, study.data.patient) == tuple(names.values())
    assert (study.data.scale, study.data.split) == ("linear", "split")
    assert list(load_rehearsal(study).sites) == ["hospital 0", "hospital 1", "hospital 2"]


def test_init_asks_rather_than_guess_the_label(tmp_path):
    matrix, sheet = tables()
    matrix.to_csv(tmp_path / "m.csv")
    sheet.rename(columns={"type": "grade"}).to_csv(tmp_path / "s.csv", index=False)
    files = tmp_path / "m.csv", tmp_path / "s.csv", tmp_path / "study.toml"
    with pytest.raises(oncofed.OncofedError, match="--label with one of: grade"):
        oncofed.init(*files)
    assert not files[2].exists()
    assert oncofed.load_study(oncofed.init(*files, label="hospital")).data.simulate_sites == 3


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on this machine with a record in Zenodo's shape: its folder and its address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    address = f"http://127.0.0.1:{server.server_port}"
    files = []
    for number, cohort in enumerate(COHORTS):
        values = np.random.default_rng(number).normal(24, 1, (5, 20))
        frame = pd.DataFrame(values).rename("ENSG0000000000{}.7".format).add_prefix(cohort)
        content = gzip.compress(frame.to_csv(sep="\t", index_label="idx").encode())
        (folder / cohort).write_bytes(content)
        files.append(
            {
                "key": KEY.format(cohort, cohort.upper()),
                "checksum": f"md5:{hashlib.md5(content).hexdigest()}",
                "links": {"self": f"{address}/{cohort}"},
            }
        )
    (folder / "record").write_text(json.dumps({"files": files}))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield folder, f"{address}/record"
    server.shutdown()
    server.server_close()


def test_fetch_writes_a_study_and_downloads_once(mirror, tmp_path):
    folder, record = mirror
    study = oncofed.fetch("cptac", tmp_path / "one", record=record, cache=tmp_path / "cache")
    sites = load_rehearsal(oncofed.load_study(study)).sites
    assert list(sites) == list(COHORTS)
    assert sites["ov"].values.shape == (20, 5)
    assert set(sites["ov"].sheet["cancer_type"]) == {"OV"}
    for file in folder.iterdir():
        file.unlink()
    again = oncofed.fetch("cptac", tmp_path / "two", record=record, cache=tmp_path / "cache")
    assert again.read_text() == study.read_text()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("ov", "cut off", "checksum"), ("record", "<html>", "does not list"), ("ov", None, "404")],
)
def test_a_failed_fetch_writes_nothing(mirror, tmp_path, name, content, message):
    folder, record = mirror
    (folder / name).write_text(content) if content else (folder / name).unlink()
    with pytest.raises(oncofed.OncofedError, match=message):
        oncofed.fetch("cptac", tmp_path / "out", record=record, cache=tmp_path / "cache")
    assert not (tmp_path / "out").exists()
