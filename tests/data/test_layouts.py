"""Search engines' tables, in several versions, and what users trip over in them."""

import numpy as np
import pandas as pd
import pytest

from oncofed.data.reading import read_matrix
from oncofed.errors import InputError


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        """Cells are separated by commas here, and by tabs in the file."""
        (tmp_path / "table.tsv").write_text(text.replace(",", "\t"))
        return read_matrix(tmp_path / "table.tsv", **options)

    return from_text


def by_sample(matrix):
    frame = pd.DataFrame(matrix.values, matrix.samples, matrix.features).astype(float).round(3)
    return {sample: row.dropna().to_dict() for sample, row in frame.iterrows()}


@pytest.mark.parametrize(
    "text",
    [
        "Protein.Group,Protein.Ids,Protein.Names,Genes,First.Protein.Description,"
        "D:\\raw\\a.raw,D:\\raw\\b.raw\nP04637,P04637;Q9,P53_HUMAN,TP53,p53,1024,\n",
        "Protein.Group,Protein.Names,Genes,First.Protein.Description,N.Sequences,"
        "N.Proteotypic.Sequences,a,b\nP04637,P53_HUMAN,,,3,2,1024,0\nCont_P1,,,,1,1,5,5\n",
        "Protein.Group,Protein.Ids,Protein.Names,Genes,Proteotypic,Stripped.Sequence,"
        "Precursor.Charge,Precursor.Id,/x/a.d,/x/b.d\n"
        "P04637,,,TP53,1,AK,2,AK2,1024,\nP04637,,,TP53,1,CK,2,CK2,8,\nP04637,,,TP53,0,DK,2,DK2,1,9\n",
        "File.Name,Run,Protein.Group,Precursor.Id,Q.Value,Global.Q.Value,Precursor.Normalised\n"
        "x,a,P04637,AK2,0.01,0.001,1024\nx,b,P04637,AK2,0.001,0.02,64\n",
        "Protein IDs,Majority protein IDs,Intensity,Intensity a,LFQ intensity a,LFQ intensity b,"
        "Reverse\nP04637;Q9,P04637,7,7,1024,0,\nQ1,Q1,7,7,7,7,+\n",
        "Protein IDs,Intensity,Intensity a,Intensity b,Decoy,Contaminant\n"
        "P04637,7,1024,0,,\nQ1,7,7,7,+,\nQ2,7,7,7,,+\n",
        "Majority.protein.IDs,LFQ.intensity.a,LFQ.intensity.b\nP04637,1024,0\nREV__Q1,7,7\n",
        "Protein,Protein ID,Gene,Combined Total Peptides,a Spectral Count,a Intensity,b Intensity,"
        "a MaxLFQ Intensity,b MaxLFQ Intensity\nsp|P04637|P53_HUMAN,P04637,TP53,3,3,7,7,1024,0.0\n"
        "contam_sp|P00761|TRYP_PIG,P00761,,1,1,7,7,7,7\n",
        "Run,Protein.Group,Protein.Names,PG.MaxLFQ,RT\na,P04637,x,1024,3\nb,P04637,x,0,3\n",
        "Protein IDs,Intensity a,Intensity b,MS/MS IDs\nP04637,1024,0," + "1;" * 99_999 + "\n",
        "PG.ProteinGroups,EG.PrecursorId,[1] a.d.EG.TotalQuantity (Settings),"
        "[2] b.d.EG.TotalQuantity (Settings)\nP04637,_AK_.2,1024,Filtered\n",
        "Protein ID,a Total Intensity,a Razor Intensity,b Razor Intensity\nP04637,7,1024,0\n",
        "Protein ID,a Total Intensity,a Intensity,b Intensity\nP04637,7,1024,0\n",
        "Index,NumberPSM,Gene,MaxPepProb,ReferenceIntensity,a,b\nP04637,3,TP53,1,20.5,10,NA\n",
        "R.FileName,PG.ProteinGroups,PG.Quantity,EG.IsDecoy\na,P04637,1024,False\n"
        "a,P04637,1024,False\nb,P04637,Filtered,False\nb,Q1,7,True\n",
        "R.FileName,PG.ProteinGroups,EG.ModifiedSequence,FG.Charge,FG.Quantity,EG.Qvalue\n"
        "a,P04637,_AK_,2,1024,0.001\na,P04637,_AK_,3,8,0.001\nb,P04637,_AK_,2,8,0.5\n",
        "PG.ProteinGroups,PG.Genes,[1] a.raw.PG.Qvalue,[1] a.raw.PG.Quantity,"
        "[2] b.htrms.PG.Quantity\nP04637,TP53,0.001,1024,Filtered\n",
    ],
    ids=lambda text: text[:40],
)
def test_every_layout_gives_log2_proteins_by_run(read, text):
    matrix = read(text)
    assert by_sample(matrix) == {"a": {"P04637": 10}, "b": {}}
    assert (matrix.features, matrix.scale) == (["P04637"], "log2")


def test_decoys_and_contaminants_are_counted(read):
    matrix = read(
        "Majority protein IDs,LFQ intensity a,Reverse,Potential contaminant\n"
        "P1,100,,\nREV__P2,100,+,\nP3,100,,+\nP4;CON__P5,100,,\n"
    )
    assert matrix.notes == {"decoys dropped": 1, "contaminants dropped": 2}


def test_runs_keep_their_names_from_text_to_parquet_and_collisions_are_refused(read, tmp_path):
    report = "File.Name,Protein.Group,Precursor.Id,Precursor.Normalised\n{},P1,AK2,8\n{},P1,AK2,4\n"
    old = read(report.format("D:\\Smith_J\\a.mzML.dia", "D:\\Smith_J\\b.1.raw"))
    columns = {"Protein.Group": "P1", "Precursor.Id": "AK2", "Precursor.Normalised": [8, 4, 2]}
    new = pd.DataFrame({"Run": ["a", "b.1", "a"], "Decoy": [0, 0, 1], "Channel": "", **columns})
    new.to_parquet(tmp_path / "report.parquet")
    assert by_sample(old) == by_sample(read_matrix(tmp_path / "report.parquet"))
    assert old.samples == ["a", "b.1"]
    with pytest.raises(InputError, match="'a' appears twice"):
        read(report.format("D:\\one\\a.raw", "D:\\two\\a.raw"))


@pytest.mark.parametrize(
    "text",
    [
        "Protein IDs,Razor + unique peptides,Score,Intensity\nP1,3,9.5,100\n",
        "Run,Protein.Group,Protein.Names,Precursor.Id,Q.Value,RT\na,P1,x,AK2,0.001,3.5\n",
    ],
)
def test_an_engines_table_without_quantities_is_not_taken_for_a_matrix(read, text):
    with pytest.raises(InputError, match="no quantities for each sample"):
        read(text)


def test_unknown_text_among_quantities_is_placed(read):
    with pytest.raises(InputError, match=r"row 3 \('P2'\), column 'PG.Quantity' holds 'Profiled'"):
        read("R.FileName,PG.ProteinGroups,PG.Quantity\na,P1,Filtered\na,P2,Profiled\n")


def test_genes_on_request_or_for_a_model_that_knows_them(read):
    text = "Protein.Group,Protein.Names,Genes,a\nP04637,,TP53,256\nP1,,,256\n"
    assert read(text, level="genes").features == ["TP53"]
    assert read(text, features=["TP53"]).features == ["TP53"]
    assert read(text, features=["P04637"]).features == ["P04637", "P1"]
    with pytest.raises(InputError, match="no gene names"):
        read("Protein IDs,Intensity a\nP1,256\n", level="genes")


def test_a_group_is_a_set_and_its_order_means_nothing(read):
    first = read("protein,a\nP04637-2;Q00987;P04637,5\n")
    assert first.features == read("protein,a\nQ00987; P04637,5\n").features == ["P04637;Q00987"]
    assert first.notes == {"groups of several proteins or genes, kept as sets": 1}


def test_decorated_identifiers(read):
    names = {
        "ENSG00000141510.18": "ENSG00000141510",
        "TP53 (7157)": "TP53",
        "MYC..4609.": "MYC",
        "EGFR|1956": "EGFR",
        "sp|P00533-3|EGFR_HUMAN": "P00533",
        "HLA.DRB1": "HLA-DRB1",
        "NKX2-1": "NKX2-1",
        "AC012345.1": "AC012345.1",
        "hsa-let-7a-1": "hsa-let-7a-1",
    }
    assert read("gene,a\n" + "".join(f"{name},1\n" for name in names)).features == [*names.values()]


def test_repeated_features_are_averaged_without_suffixes(read):
    matrix = read("sample_id,TP53,MYC,TP53\na,1,5,3\nb,,6,4\n")
    assert by_sample(matrix) == {"a": {"TP53": 2, "MYC": 5}, "b": {"TP53": 4, "MYC": 6}}
    assert matrix.notes == {"repeated features averaged": 1}


def test_dates_are_flagged_and_ambiguous_ones_never_guessed(read):
    matrix = read("gene,a\n2-Sep,1\n2-Mar,2\n2-Mar,3\n2024-03-05,4\n09/03/2024,5\nMARC1,6\n")
    assert matrix.features == ["SEPT2", "MARCH5", "MARC1"]
    assert list(matrix.notes.values()) == [2, 3]
    assert all("dates" in note for note in matrix.notes)


def test_a_mapping_table_lets_accessions_and_symbols_meet(read, tmp_path):
    mapping = tmp_path / "map.csv"
    mapping.write_text("accession,gene_symbol,alias\nP04637,TP53,MYC\nQ1,TP53,\nP01106,MYC,\n")
    accessions = read(
        "protein,a\nP04637-2,1\nQ1;Q7,3\nP01106,5\nQ1;P01106,6\nQ8,7\n", mapping=mapping
    )
    assert by_sample(accessions) == {"a": {"TP53": 2, "MYC": 5, "MYC;TP53": 6, "Q8": 7}}
    assert read("gene,a\nTP53,1\nMYC,2\n", mapping=mapping).features == ["TP53", "MYC"]
    with pytest.raises(InputError, match="knows none of the features"):
        read("gene,a\nENSG00000141510,1\n", mapping=mapping)


def test_names_are_repaired_only_one_to_one(read):
    matrix = read(
        "gene,X01.A,b.1,c.1,7,tumour\nTP53,1,2,3,4,5\n",
        samples=["01-A", "b-1", "b 1", "C_1", "007", "TUMOUR"],
    )
    assert matrix.samples == ["01-A", "b.1", "C_1", "007", "TUMOUR"]
    assert read("id,X4E.BP1\na,1\n", features=["4E-BP1"]).features == ["4E-BP1"]


def test_scale_is_declared_and_checked():
    random = np.random.default_rng(0)
    logs = pd.DataFrame(random.normal(20, 2, (9, 30))).add_prefix("P")
    fractions = 2**logs / (2**logs).sum()
    heavy_tails = (logs - 20) / random.uniform(0, 1, logs.shape) ** 3
    np.testing.assert_allclose(read_matrix(2**logs, scale="linear").values, logs, rtol=1e-6)
    np.testing.assert_allclose(read_matrix(fractions).values, fractions, rtol=1e-6)
    assert read_matrix(fractions, scale="linear").values.max() < 0
    assert read_matrix(heavy_tails, scale="log2").values.max() > 1000
    with pytest.raises(InputError, match="like linear intensities"):
        read_matrix(2**logs, scale="log2")
    with pytest.raises(InputError, match="like log values"):
        read_matrix(logs, scale="linear")
    with pytest.raises(InputError, match=r"is -.* in sample"):
        read_matrix(heavy_tails, scale="linear")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("tool_outputs/cptac_brca_proteome.gct", (122, 500)),
        ("tool_outputs/cptac_pancancer_OV_gene_abundance_Normal.txt", (19, 692)),
        ("tool_outputs/diann2_report.parquet", (12, 319)),
        ("tool_outputs/diann_report.pg_matrix.tsv", (4, 1529)),
        ("tool_outputs/fragpipe_combined_protein.tsv", (6, 1144)),
        ("tool_outputs/maxquant_proteinGroups.txt", (15, 463)),
        ("tool_outputs/spectronaut_report.tsv", (1, 25)),
        ("tool_outputs/tmt_integrator_abundance_gene_MD.tsv", (24, 1206)),
        ("portal_formats/GDSC2_Expr_short.rds", (200, 500)),
    ],
)
def test_real_files_need_no_options(shared, name, shape):
    matrix = read_matrix(shared / "data" / name)
    assert matrix.values.shape == shape
    assert np.nanmax(matrix.values) < 45
