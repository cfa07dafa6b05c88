"""Responses, drug names and compounds, from the forms that screens come in."""

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem
from rdkit.Chem import Descriptors, rdFingerprintGenerator

from oncofed.data.drugs import chemistry
from oncofed.data.drugs.compounds import read_compounds, structure_keys
from oncofed.data.drugs.names import drug_key, tidy_drugs
from oncofed.data.drugs.responses import read_responses
from oncofed.errors import InputError
from oncofed.study.drugs import Response

IC50 = Response(metric="ln IC50", sensitive="low")
EXPECTED = {("A549", "Olaparib"): 1.5, ("A549", "5-FU"): -2, ("007", "5-FU"): 0.25}
FORMS = {
    "long": "sample_id,drug,value\nA549,Olaparib,1.5\nA549,5-FU,-2\n007,5-FU,0.25\n007,Olaparib,NA",
    "annotated": "DRUG_NAME,id,line,LN_IC50,AUC\nOlaparib,1,A549,1.5,9\n5-FU,2,A549,-2,9\n"
    "5-FU,3,007,0.25,9",
    "decimal commas": "sample;drug;ln IC50 (uM)\nA549;Olaparib;1,5\nA549;5-FU;-2\n007;5-FU;0,25",
    "a row a sample": "line,Olaparib,5-FU\nA549,1.5,-2\n007,,0.25",
    "in any order": "id,Olaparib,line,5-FU,tissue\n17,1.5,A549,-2,lung\n18,,007,0.25,skin",
    "a row a drug": "compound,target,A549,007\nOlaparib,PARP,1.5,\n5-FU,TYMS,-2,0.25",
    "from R": '"","Olaparib_1017","5-FU_1073"\n"A549",1.5,-2\n"007",NA,0.25',
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_text(text + "\n")
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_responses(form, saved):
    read = read_responses(saved(FORMS[form]), IC50, {"A549", "007"}, {})
    assert read.set_index(["sample_id", "drug"])["value"].to_dict() == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample_id,drug,AUC\nA549,X,1", "no column 'ln IC50'"),
        ("sample_id,drug,value\nA549,X,1\nA549,Y,>10", "row 3, column 'value'"),
        ("sample_id,drug,value\nA549,X,1\nA549,,2", "row 3 has a response"),
        ("sample_id,agent,score\nA549,Taxol,1\nA549,Olaparib,2", "call it 'drug'"),
        ("line,X,Y\nA549,1,>10", "row 2, column 'Y'"),
        ("sample_id,drug,value\nA549,X,", "every value is empty"),
        ("sample_id,drug,value\nA549,P1-23,1\nA549,P12-3,2", "differ only in punctuation"),
    ],
)
def test_responses_that_cannot_be_read_are_refused(text, message, saved):
    with pytest.raises(InputError, match=message):
        read_responses(saved(text), IC50, {"A549"}, {})


def test_names_match_whatever_their_case_and_punctuation():
    assert drug_key("PLX-4720") == drug_key("plx 4720") == drug_key("PLX4720")
    assert drug_key("(+)-JQ1") != drug_key("(-)-JQ1")
    names = tidy_drugs(["5-fluorouracil", "Taxol"], {"5-Fluorouracil": "Fluorouracil"}, "")
    assert list(names) == ["Fluorouracil", "Taxol"]
    codes = ["batch_1001", "batch_1002", "batch_1003"]
    assert list(tidy_drugs(codes, {}, "")) == codes


def test_ccles_own_file(shared):
    file = shared / "data/portal_formats/CCLE_NP24.2009_Drug_data_2015.02.24.csv"
    plain = pd.read_csv(file)
    area = Response(metric="activity area", sensitive="high")
    read = read_responses(file, area, set(plain["CCLE Cell Line Name"]), {})
    wanted = plain[["CCLE Cell Line Name", "Compound", "ActArea"]]
    assert read.to_numpy().tolist() == wanted.to_numpy().tolist()


def test_oncopredicts_own_file(shared):
    tidied = pd.read_csv(shared / "data/gdsc/responses.csv.gz")
    file = shared / "data/portal_formats/GDSC2_Res.rds"
    read = read_responses(file, IC50, set(tidied["sample_id"]), {})
    ours, theirs = (one.groupby(["sample_id", "drug"])["value"].mean() for one in (read, tidied))
    pd.testing.assert_series_equal(ours, theirs, atol=1e-3, check_index_type=False)


def test_descriptors_are_rdkits():
    smiles = ["CC(=O)Oc1ccccc1C(=O)O", "C" * 300, "not a structure", ""]
    counts, properties = chemistry.describe(smiles)
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=chemistry.BITS)
    for row, molecule in enumerate(map(Chem.MolFromSmiles, smiles[:2])):
        expected = generator.GetCountFingerprintAsNumPy(molecule).clip(max=255)
        assert counts[row, : chemistry.BITS].tolist() == expected.tolist()
        assert properties[row, 2] == pytest.approx(Descriptors.MolLogP(molecule))
    assert properties[0, :2].tolist() == pytest.approx([13, 180.042], abs=1e-3)
    assert np.isnan(properties[2:]).all()


def test_worker_processes_keep_the_compounds_in_order(monkeypatch):
    smiles = ["CCO", "C1CC", "c1ccccc1", "CN", "ClCCl"]
    alone = chemistry.describe(smiles)
    monkeypatch.setattr(chemistry, "_WORTH_PROCESSES", 2)
    monkeypatch.setattr(chemistry, "_AT_ONCE", 2)
    np.testing.assert_equal(chemistry.describe(smiles), alone)


def test_unparsable_structures_are_listed_and_skipped(saved):
    file = saved("name,SMILES\nethanol,CCO\nbroken,C1CC\nunknown,\nEthanol,CC\nother,CN")
    table, unparsable = read_compounds(file, None, {}, ["ETHANOL", "broken", "unknown"])
    assert table["heavy_atoms"].to_dict() == {"ETHANOL": 3}
    assert unparsable == ["broken"]
    with pytest.raises(InputError, match="can parse none"):
        read_compounds(saved("drug,smiles\nX,ethanol"), None, {})


def test_spellings_and_stereoisomers_of_a_structure_share_a_key():
    smiles = ["C[C@H](N)C(=O)O", "OC(=O)[C@H](C)N", "CC(N)C(=O)O", "NCC(=O)O"]
    table, _ = read_compounds(pd.DataFrame({"drug": list("abcd"), "smiles": smiles}), None, {})
    assert pd.factorize(structure_keys(table))[0].tolist() == [0, 0, 0, 1]


def test_padels_overflows_are_missing_values(saved):
    file = saved("nAcid,Name,ALogP,\n1,X,1.7976931348623157E308,\n0,Y,Infinity,\n2,Z,-0.5,")
    table, _ = read_compounds(None, file, {})
    np.testing.assert_array_equal(table, [[1, np.nan], [0, np.nan], [2, -0.5]])
