import csv

import numpy as np
import pandas as pd
import pytest

from oncofed.data.tables import numbers, read_table
from oncofed.data.writing import write_table
from oncofed.errors import InputError

SHEET = "sample_id,cancer_type,purity\n007,Lung adeno,0.5\nNA,Breast,\n"


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "\ufeffsample_id;cancer_type;purity\r\n007;Lung adeno;0,5\r\nNA;Breast;\r\n",
        "Cohort 3,version 2,final\n,,\n" + SHEET + ",,\n\n",
        " Sample ID ,CANCER TYPE,Purity\n 007 ,Lung\N{NO-BREAK SPACE}adeno , 0.5\n\nNA,Breast\n",
        SHEET.replace("NA,", "sample_id,cancer_type,purity\nNA,"),
        SHEET.replace("Lung adeno", '"Lung\nadeno"'),
    ],
)
def test_a_sheet_as_people_save_it(tmp_path, text):
    (tmp_path / "s.csv").write_bytes(text.encode())
    sheet = read_table(tmp_path / "s.csv", ["sample_id", "cancer_type", "purity"])
    assert sheet["sample_id"].tolist() == ["007", "NA"]
    assert sheet["cancer_type"].tolist() == ["Lung adeno", "Breast"]
    np.testing.assert_array_equal(numbers(sheet["purity"], "s"), [0.5, np.nan])


def test_the_worksheet_with_the_needed_columns_is_found(tmp_path):
    with pd.ExcelWriter(tmp_path / "s.xlsx") as book:
        pd.DataFrame({"Read": ["me"], "first": ["please"]}).to_excel(book, sheet_name="About")
        samples = pd.DataFrame({"id": [7, None, 9], "Type": ["a", None, "b"]})
        samples.to_excel(book, sheet_name="Samples", index=False, startrow=2)
    sheet = read_table(tmp_path / "s.xlsx", ["type"])
    assert sheet.to_dict("index") == {4: {"id": "7", "type": "a"}, 6: {"id": "9", "type": "b"}}


def test_a_merged_cell_holds_for_every_row_it_covers(tmp_path):
    index = pd.MultiIndex.from_arrays(
        [["lung", "lung", "colon"], list("abc")], names=["type", "id"]
    )
    pd.DataFrame({"age": [1, 2, 3]}, index).to_excel(tmp_path / "s.xlsx", merge_cells=True)
    assert read_table(tmp_path / "s.xlsx")["type"].tolist() == ["lung", "lung", "colon"]


def test_missing_and_repeated_columns_are_explained(tmp_path):
    (tmp_path / "s.csv").write_text("id,cancer_typ,sex,sex\n1,a,f,m\n")
    with pytest.raises(InputError, match=r"no column 'cancer_type'\. Did you mean 'cancer_typ'"):
        read_table(tmp_path / "s.csv", ["cancer_type"])
    with pytest.raises(InputError, match="two columns named 'sex'"):
        read_table(tmp_path / "s.csv", ["sex"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1,234", "-2"], [1.5, 1.234, -2]),
        (["1.234,5", "2.000", "1,5E+3"], [1234.5, 2000, 1500]),
        (["1,234.5", "2,000", "1,000,000"], [1234.5, 2000, 1e6]),
        (["1 234 567,5", "1'000"], [1234567.5, 1000]),
        (["1.5", "2,5", "1.234"], [1.5, 2.5, 1.234]),
        (["n/a", "#N/A", "Filtered", "-Inf", None, "+3"], [np.nan] * 5 + [3]),
    ],
)
def test_spellings_of_numbers(cells, expected):
    np.testing.assert_array_equal(numbers(pd.Series(cells), "s"), expected)


def test_stray_text_is_placed(tmp_path):
    (tmp_path / "s.csv").write_text("Title\n\nid,days\na,12\n\nb,>5 years\n")
    with pytest.raises(InputError, match=r"s\.csv: row 6, column 'days' holds '>5 years'"):
        numbers(read_table(tmp_path / "s.csv")["days"], "s.csv")


def test_written_text_stays_text_in_a_spreadsheet(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-2+3", "+A1", " =1", "-2.5", "a\r=1", "HER2+"]
    frame = pd.DataFrame({"=name": texts, "value": -1.5, "kind": pd.Categorical(["=x"] * 8)})
    write_table(frame, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "value", "kind"]
    assert [row[0] for row in rows] == ["'" + text for text in texts[:5]] + texts[5:]
    assert rows[0][1:] == ["-1.5", "'=x"]
    assert frame["=name"].tolist() == texts
    write_table(frame, tmp_path / "t.parquet")
    assert pd.read_parquet(tmp_path / "t.parquet")["=name"].tolist() == texts
    with pytest.raises(InputError, match=r"end the name in \.csv"):
        write_table(frame, tmp_path / "t.xlsx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["t.csv", "t.parquet"]
