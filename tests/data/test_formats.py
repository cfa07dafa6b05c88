"""One matrix, saved in every way, reads the same."""

import gzip
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

from oncofed.data import limits
from oncofed.data.formats import delimited
from oncofed.data.reading import read_matrix
from oncofed.errors import InputError

CLEAN = pd.DataFrame(
    [[20.5, -1.25, np.nan], [18.0, 0.5, 7.75], [21.125, np.nan, 8.5], [19.0, 2.0, 9.0]],
    pd.Index(["007", "NA", "b-1", "c 2"], name="sample_id"),
    ["TP53", "EGFR", "KRAS"],
)
CSV = CLEAN.to_csv()


def write(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def assert_clean(matrix):
    assert (matrix.samples, matrix.features) == (list(CLEAN.index), list(CLEAN.columns))
    np.testing.assert_array_equal(matrix.values, CLEAN.to_numpy("f4"))
    assert matrix.values.dtype == np.float32
    assert matrix.values.flags.c_contiguous and matrix.values.flags.writeable


def save_rds(frame, path):
    import rdata

    # rdata cannot write an index of pandas's text type.
    rdata.write_rds(path, frame.set_axis(pd.Index(list(frame.index), object)))


SAVERS = {
    "m.csv": lambda frame, path: frame.to_csv(path),
    "m.csv.gz": lambda frame, path: frame.to_csv(path),
    "m.tsv": lambda frame, path: frame.to_csv(path, sep="\t", na_rep="NaN"),
    "m.cct": lambda frame, path: frame.to_csv(path, sep="\t", na_rep="NA"),
    "german.csv": lambda frame, path: frame.to_csv(
        path, sep=";", decimal=",", encoding="utf-8-sig"
    ),
    "r.txt": lambda frame, path: frame.to_csv(path, sep=" ", index_label=False, quoting=2),
    "m.xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
    "index.parquet": lambda frame, path: frame.to_parquet(path),
    "column.parquet": lambda frame, path: frame.reset_index().to_parquet(path, row_group_size=2),
    "text.parquet": lambda frame, path: frame.astype(str).to_parquet(path),
    "m.rds": save_rds,
}


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", SAVERS)
def test_every_format_in_either_orientation(tmp_path, name, transposed):
    SAVERS[name](CLEAN.T.rename_axis("gene") if transposed else CLEAN, tmp_path / name)
    assert_clean(read_matrix(tmp_path / name, samples=["007", "b-1", "other"]))
    assert_clean(read_matrix(tmp_path / name, features=["KRAS", "other"]))


@pytest.mark.parametrize(
    "text",
    [
        "Proteome, March export\n\n" + CSV,
        "# made by a script\n# version 2\n" + CSV,
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", "\n\n"),
        CSV.replace("\n", ",,\n") + ",,,,,\n",
        CSV.replace(",", " , "),
        CSV.replace("-1.25", "\N{MINUS SIGN}1.25"),
        CSV + "Total,78.6,1.25,25.25\n",
        CSV + "\nExported on Monday\n",
        CSV.rstrip(),
        "sep=;\n" + CSV.replace(",", ";"),
        CLEAN.to_csv(decimal=","),
        CLEAN.reset_index().to_csv(),
        CLEAN.reset_index().iloc[:, [1, 2, 3, 0]].to_csv(index=False),
    ],
)
def test_as_people_save_it(tmp_path, text):
    assert_clean(read_matrix(write(tmp_path, "m.csv", text)))


@pytest.mark.parametrize("corner", ["", "sample", "sample_id", "gene"])
def test_without_a_sheet_the_names_tell_the_orientation(tmp_path, corner):
    frame = pd.DataFrame(1.5, ["TCGA-01", "TCGA-02"], ["ENSG00000141510.1", "ENSG00000136997.2"])
    for saved in (frame, frame.T):
        saved.to_csv(tmp_path / "m.csv", index_label=corner)
        assert read_matrix(tmp_path / "m.csv").samples == ["TCGA-01", "TCGA-02"]


def test_blocks_join_up_and_faults_keep_their_row(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 64)
    frame = pd.DataFrame(np.arange(900.0).reshape(300, 3), columns=["A", "B", "C"])
    text = frame.rename("s{}".format).to_csv(index_label="sample_id")
    np.testing.assert_array_equal(read_matrix(write(tmp_path, "m.csv", text)).values, frame)
    with pytest.raises(InputError, match=r"m.csv: row 252 \('s250'\), column 'B' holds 'oops'"):
        read_matrix(write(tmp_path, "m.csv", text.replace("751.0", "oops")))


def test_dataframes_and_anndata_are_left_untouched(tmp_path):
    import anndata
    from scipy.sparse import csr_array

    frame = CLEAN.astype("f4")
    data = anndata.AnnData(frame)
    data.write_h5ad(tmp_path / "m.h5ad")
    for table in (frame, frame.reset_index(), frame.rename_axis(None), data, tmp_path / "m.h5ad"):
        matrix = read_matrix(table)
        assert_clean(matrix)
        matrix.values[:] = 0
    pd.testing.assert_frame_equal(frame, CLEAN.astype("f4"))
    data.X = csr_array(data.X)
    data.write_h5ad(tmp_path / "sparse.h5ad")
    assert_clean(read_matrix(tmp_path / "sparse.h5ad"))


def test_gct_annotations_are_not_measurements(tmp_path):
    rows = CLEAN.T
    rows.insert(0, "Description", [1, 2, 3])
    body = rows.to_csv(sep="\t", index_label="Name")
    assert_clean(read_matrix(write(tmp_path, "old.gct", "#1.2\n3\t4\n" + body)))
    header, rest = body.split("\n", 1)
    newer = f"#1.3\n3\t4\t1\t1\n{header}\nage\tna\t50\t60\t70\t80\n{rest}"
    assert_clean(read_matrix(write(tmp_path, "new.gct.gz", gzip.compress(newer.encode()))))


def test_annotation_columns_are_never_samples(tmp_path):
    text = "Hugo_Symbol\tEntrez_Gene_Id\tnote\tA\tB\nTP53\t7157\tx\t1\t2\nMYC\t4609\ty\t3\t4\n"
    matrix = read_matrix(write(tmp_path, "m.txt", text))
    assert (matrix.samples, matrix.features) == (["A", "B"], ["TP53", "MYC"])
    assert matrix.notes == {"annotation columns ignored": 2}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "", "is empty"),
        ("m.csv", "sample_id,A,B\n", "no measurements"),
        ("m.csv", "s1,1.5,2.5\ns2,3.5,4.5\n", "where the header should be"),
        ("m.csv", "A,B\n1.5,2.5\n3.5,4.5\n", "should name the rows"),
        ("m.csv", "sample_id,A,B,C\ns1,1,2,3\ns2,1\n", "row 3 has 2 cells"),
        ("m.csv", "sample_id,A\ns1,1\ns1,2\n", "'s1' appears twice"),
        ("m.csv", "sample_id,A\ns1,1\n,2\n", "without a sample's name"),
        ("m.csv", "x,a,b\nc,1,2\nd,3,4\n", "--rows samples"),
        ("m.tsv", "sample_id\tA\ns1\t1,234\ns2\t5,678\n", "decimal or a thousands mark"),
        ("m.csv", "sample_id,Ä\ns1,1\n".encode("cp1252"), "not UTF-8"),
        ("m.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-20], "cannot be read"),
        ("m.parquet", CSV, "cannot be read"),
        ("m.xlsx", CSV, "cannot be read"),
        ("m.h5ad", CSV, "cannot be read"),
        ("m.rds", CSV, "cannot be read"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_matrix(write(tmp_path, name, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_matrix(tmp_path / "gone.csv")


def test_limits(tmp_path, monkeypatch):
    rows = b"sample_id,A\n" + b"s,1\n" * (limits.SIDE + 1)
    with pytest.raises(InputError, match="more than 250,000 rows"):
        read_matrix(write(tmp_path, "long.csv", rows))
    with pytest.raises(InputError, match="more than 250,000 columns"):
        read_matrix(write(tmp_path, "wide.csv", "a," * limits.SIDE + "a\n"))
    monkeypatch.setattr(limits, "FREE_BYTES", 10_000)
    with pytest.raises(InputError, match="expands to more than 200 times"):
        read_matrix(write(tmp_path, "m.csv.gz", gzip.compress(rows)))
    with zipfile.ZipFile(tmp_path / "far.xlsx", "w") as book:
        book.writestr("xl/worksheets/sheet1.xml", '<dimension ref="A1:XFD1048576"/>')
    with pytest.raises(InputError, match="more than 200,000,000 cells"):
        read_matrix(tmp_path / "far.xlsx")


@pytest.mark.parametrize("rows", ["samples", "features"])
def test_reading_takes_one_transient_copy_at_most(rows):
    values = np.random.default_rng(0).random((3000, 2000), np.float32) + 1
    frame = pd.DataFrame(values).rename("r{}".format).rename(columns="c{}".format)
    frame = frame.rename({"r1": "r0"}) if rows == "features" else frame
    tracemalloc.start()
    read_matrix(frame, rows=rows, scale="linear")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.3 * values.nbytes
