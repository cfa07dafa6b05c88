import gzip

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control
from support import study_of, tables

import oncofed
from oncofed.data.gene_lists import read_gene_list, read_gene_sets
from oncofed.errors import InputError
from oncofed.learning.explanation import totals
from oncofed.site.operations.explanation import AverageSample, ShapTotals
from oncofed.training.markers import Explanation
from oncofed.training.pathways import Collection

GENES = [f"GENE{number}" for number in range(120)]


def planted():
    """Type n is high in features 10n to 10n + 5, and low in the next four."""
    matrix, sheet = tables(samples=240, features=120, signal=0)
    for number in range(3):
        own = (sheet["type"] == f"type {number}").to_numpy()
        matrix.iloc[own, 10 * number : 10 * number + 6] += 3
        matrix.iloc[own, 10 * number + 6 : 10 * number + 10] -= 3
    return matrix, sheet


def explained(study, baselines=False, **overrides):
    results = oncofed.run(study, baselines=baselines, overrides=overrides).results
    return Explanation.model_validate(results.findings["explanation"])


def write_sets(path, sets):
    path.write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in sets.items()))
    return path


@pytest.mark.parametrize("site", ["hospital", "type"])
def test_planted_markers_are_found_even_with_one_class_a_site(site):
    found = explained(study_of(*planted(), data={"site": site}))
    for number, ends in enumerate(found.topics.values()):
        assert set(ends.high.features[:6]) == {f"P{10 * number + at:04d}" for at in range(6)}
        assert set(ends.low.features[:4]) == {f"P{10 * number + at:04d}" for at in range(6, 10)}
    assert found.explained == found.examples == 192


def test_a_sample_of_patients_stands_for_all_when_work_is_bounded(monkeypatch):
    study = study_of(*planted(), data={"site": "type"})
    whole = explained(study).topics["type 0"].high
    monkeypatch.setattr(totals, "WORK", 1)
    found = explained(study)
    assert found.explained == 3 * 32 < found.examples
    assert sum(found.topics["type 0"].high.shap[:6]) == pytest.approx(sum(whole.shap[:6]), rel=0.15)


def test_symbols_pathways_targets_and_a_sites_own_model(tmp_path):
    pytest.importorskip("gseapy")
    matrix, sheet = planted()
    sets = {f"set {number}": GENES[10 * number : 10 * number + 6] for number in range(12)}
    (tmp_path / "targets.txt").write_text("gene10\nGENE16\nABSENT\n")
    explain = {
        "gene_sets": write_sets(tmp_path / "sets.gmt", sets),
        "symbols": pd.DataFrame({"accession": matrix.columns, "gene_symbol": GENES}),
        "targets": tmp_path / "targets.txt",
    }
    found = explained(study_of(matrix, sheet, explain=explain), baselines=True)
    for number, (name, ends) in enumerate(found.topics.items()):
        assert set(ends.high.symbols[:6]) == set(sets[f"set {number}"])
        assert ends.high.pathways[0].name == f"set {number}"
        assert np.argmax(found.gsva[f"set {number}"]) == number
        shared, federated, _ = found.overlap[name].markers
        assert 10 <= shared < federated
        assert found.overlap[name].pathways[0] >= 1
    assert np.argmax(found.targets["GENE10"]) == np.argmin(found.targets["GENE16"]) == 1
    assert found.targets["ABSENT"] is None


def test_over_representation_agrees_with_gseapy(tmp_path):
    gseapy = pytest.importorskip("gseapy")
    random = np.random.default_rng(0)
    sets = {f"set {n}": [GENES[0], *random.choice(GENES[1:], 15, False)] for n in range(20)}
    sets |= {"rich": [*GENES[:14], "UNMEASURED"], "richer": GENES[:25]}
    ours = Collection(write_sets(tmp_path / "s.gmt", sets), GENES).over_represented(GENES[:30])
    peer = gseapy.enrich(GENES[:30], sets, background=GENES).results.set_index("Term")
    peer["q"] = false_discovery_control(peer["P-value"])
    assert [one.name for one in ours] == list(peer[peer["q"] <= 0.05].sort_values("P-value").index)
    for one in ours:
        assert (one.p, one.q) == pytest.approx(tuple(peer.loc[one.name, ["P-value", "q"]]))
        assert f"{len(one.markers)}/{one.size}" == peer.loc[one.name, "Overlap"]


def test_a_protein_group_is_one_hit(tmp_path):
    background = [";".join(GENES[:10]), *(f"rna:{gene}" for gene in GENES[10:])]
    sets = Collection(write_sets(tmp_path / "s.gmt", {"family": GENES[:15]}), background)
    assert sets.sizes.tolist() == [6]


def test_gene_sets_as_people_save_them(tmp_path):
    text = "\ufeffone\thttp://x\tA\tb\t\t\r\n\r\ntwo\t\tC,1.0\tD,0.5\r\n"
    (tmp_path / "sets.gmt.gz").write_bytes(gzip.compress(text.encode()))
    assert read_gene_sets(tmp_path / "sets.gmt.gz") == {"one": {"A", "B"}, "two": {"C", "D"}}


def test_targets_are_the_column_that_holds_genes(tmp_path):
    (tmp_path / "t.csv").write_text("drug,target\ntrastuzumab,ERBB2\nlapatinib,ERBB2\nx,Met\n")
    assert read_gene_list(tmp_path / "t.csv", {"ERBB2"}) == ["ERBB2", "MET"]


@pytest.mark.parametrize(
    ("content", "message"), [(None, "does not exist"), ("a,b,c\n", "line 1"), ("", "no gene set")]
)
def test_bad_gene_sets_stop_the_study_before_it_trains(tmp_path, monkeypatch, content, message):
    pytest.importorskip("gseapy")
    monkeypatch.delattr("oncofed.training.fitting._train")
    if content is not None:
        (tmp_path / "sets.gmt").write_text(content)
    with pytest.raises(InputError, match=f"sets.gmt.*{message}"):
        explained(study_of(*tables(), explain={"gene_sets": tmp_path / "sets.gmt"}))


PRIVACY = {"epsilon": 8, "classes": ["type 0", "type 1", "type 2"], "features": ["P0000", "P0001"]}


@pytest.mark.parametrize("keys", [{"explain": {"enabled": False}}, {"privacy": PRIVACY}])
def test_sites_refuse_to_explain_when_the_study_forbids_it(keys):
    study = oncofed.load_study(study_of(*tables(600), **keys))
    assert ShapTotals.permitted(study) == AverageSample.permitted(study) == 0
    done = oncofed.run(study, baselines=False)
    assert "explanation" not in done.results.findings
    assert done.model.average is None


def test_survival_is_explained():
    matrix, sheet = tables(samples=300, signal=0)
    hazard = np.exp(matrix["P0003"] - matrix["P0007"]).to_numpy()
    sheet = sheet.assign(months=np.random.default_rng(0).exponential(30 / hazard), died=1)
    study = study_of(matrix, sheet, task="survival", label=None, time="months", event="died")
    ends = explained(study).topics["Risk"]
    assert (ends.high.features[0], ends.low.features[0]) == ("P0003", "P0007")


@pytest.mark.parametrize("task", ["drug-response", "drug-sensitivity"])
def test_each_drug_is_explained_in_the_direction_of_sensitivity(task):
    matrix, sheet = tables(samples=240, features=12, signal=0)
    ln_ic50 = pd.DataFrame({"alpha": -matrix["P0002"], "beta": matrix["P0005"]})
    responses = ln_ic50.reset_index().melt("sample_id", var_name="drug")
    data = {"responses": responses, "response": {"metric": "ln IC50", "sensitive": "low"}}
    found = explained(study_of(matrix, sheet, data, task=task, label=None))
    assert found.topics["alpha"].high.features[0] == "P0002"
    assert found.topics["beta"].low.features[0] == "P0005"


@pytest.mark.parametrize(("study", "rank"), [("breast-subtypes", 10), ("cptac-breast", 200)])
def test_known_biology_of_breast_cancer(shared, study, rank):
    pytest.importorskip("gseapy")
    hallmark = shared / "data" / "gene_sets" / "h.all.v7.1.symbols.gmt"
    found = explained(shared / "studies" / f"{study}.toml", **{"explain.gene_sets": hallmark})
    names = [name.lower() for name in found.topics]
    topics = dict(zip(names, found.topics.values(), strict=True))
    assert "ERBB2" in topics["her2"].high.symbols[:rank]
    oestrogen = dict(zip(names, found.gsva["HALLMARK_ESTROGEN_RESPONSE_EARLY"], strict=True))
    assert min(oestrogen["luma"], oestrogen["lumb"]) > 0 > oestrogen["basal"]
    # Most tumours are luminal, so what sets luminal B apart is its proliferation instead.
    for markers in topics["luma"].high, topics["basal"].low:
        assert any("ESTROGEN_RESPONSE" in one.name for one in markers.pathways)


def test_mir_122_marks_liver_cancer(shared):
    found = explained(shared / "studies" / "tcga-hospitals.toml")
    assert found.topics["LIHC"].high.symbols[0] == "hsa-mir-122"
