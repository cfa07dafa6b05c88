from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from oncofed.learning.assessment import Estimate
from oncofed.report import figures
from oncofed.report.markdown import markdown
from oncofed.report.page import (
    Bars,
    Bullets,
    Cards,
    Code,
    Folded,
    Group,
    Heading,
    HeatMap,
    Intervals,
    Page,
    Paragraph,
    Section,
    Table,
    Verdict,
)
from oncofed.report.wording import compare, listed

NAME = '<b id="x">$a^$ & 肝'
GOOD = Estimate(value=0.8, low=0.7, high=0.9)
UNKNOWN = Estimate(value=None, note=NAME)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.ids, self.text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.ids += [value for name, value in attributes if name == "id"]

    def handle_data(self, data):
        self.text.append(data)


NUMBERS = pd.DataFrame({NAME: [NAME, "b"], "x": [1, 2], f"{NAME} y": [0.5, -0.25]})
BLOCKS = {
    "heading": lambda: Heading(NAME),
    "paragraph": lambda: Paragraph(NAME),
    "bullets": lambda: Bullets([NAME]),
    "code": lambda: Code(NAME),
    "verdict": lambda: Verdict("good", NAME, NAME),
    "cards": lambda: Cards({NAME: NAME, "b": GOOD, "c": UNKNOWN}),
    "folded": lambda: Folded(NAME, [Group([Paragraph(NAME)])]),
    "table": lambda: Table(NAME, NAME, NUMBERS),
    "bars": lambda: Bars(NAME, NAME, NUMBERS),
    "intervals": lambda: Intervals(NAME, NAME, NUMBERS.assign(e=[GOOD, UNKNOWN]), axis=NAME),
    "heat map": lambda: HeatMap(NAME, NAME, NUMBERS.set_index(NAME), across=NAME),
    "lines": lambda: figures.lines(NAME, NAME, NUMBERS, "x", f"{NAME} y", by=NAME),
    "scatter": lambda: figures.scatter(NAME, NAME, NUMBERS, "x", f"{NAME} y", by=NAME),
    "boxes": lambda: figures.boxes(NAME, NAME, NUMBERS, "x", by=NAME),
    "image": lambda: figures.image(NAME, NAME, np.eye(3)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", BLOCKS.values(), ids=BLOCKS)
def test_users_text_stays_text(make):
    parsed = Parsed(Page("Title", [Section("One", [make()])]).html("figures"))
    assert "x" not in parsed.ids
    assert any(NAME in text for text in parsed.text)


def test_a_figures_labels_are_text_as_given():
    assert NAME in Parsed(BLOCKS["boxes"]().svg).text


def test_numbers_are_written_whole_and_safe_for_a_spreadsheet(tmp_path):
    frame = pd.DataFrame({"Site": ["=1+1", "b"], "n": [7, None], "Score": [GOOD, UNKNOWN]})
    table = Table("../My scores", "", frame, most_rows=1)
    Page("Title", [Section("One", [Folded("", [table])])]).write(tmp_path / "p.html", "figures")
    assert (tmp_path / "figures" / "my-scores.csv").read_text().splitlines() == [
        "Site,n,Score,Score low,Score high",
        "'=1+1,7.0,0.8,0.7,0.9",
        "b,,,,",
    ]
    assert "The first 1 of 2 rows" in (tmp_path / "p.html").read_text()


@pytest.mark.parametrize(
    ("ends", "ticks"),
    [((0.71, 0.98), [0.7, 0.8, 0.9, 1]), ((1, 1), [0.9, 1]), ((-3, 14), [-5, 0, 5, 10, 15])],
)
def test_an_axis_encloses_its_intervals(ends, ticks):
    estimate = Estimate(value=ends[0], low=ends[0], high=ends[1])
    assert Intervals("", "", pd.DataFrame({"a": ["a"], "b": [estimate]})).ticks() == ticks


def test_markdown_keeps_users_text_as_text():
    table = Table("", "", pd.DataFrame({"a_b": ["x | [y](http://z) <i>\n# _z_"]}))
    text = markdown(Page("Title", [Section("One", [table])]))
    assert "| a_b |" in text
    assert r"| x \| \[y\](http\://z) \<i\> \# \_z\_ |" in text


def test_a_difference_is_clear_only_when_intervals_are_apart():
    near, far = Estimate(value=0.65, low=0.5, high=0.7), Estimate(value=0.5, low=0.4, high=0.6)
    assert compare("accuracy", GOOD, near) == "unclear"
    assert compare("accuracy", GOOD, far) == "better"
    assert compare("nrmse", GOOD, far) == "worse"
    assert compare("accuracy", GOOD, UNKNOWN) is None


def test_a_share_fills_that_share_of_its_bar():
    shares = pd.DataFrame({"Share": [0.25, 0.5]})
    assert Bars("", "", shares, whole=1).spans() == [(0, 25), (0, 50)]
    assert Bars("", "", shares).spans() == [(0, 50), (0, 100)]


def test_long_lists_are_cut():
    assert [listed(list("abcde"[:n]), 3) for n in (1, 3, 5)] == [
        "a",
        "a, b and c",
        "a, b and 3 others",
    ]
