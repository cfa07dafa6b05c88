"""One offline HTML page from typed blocks. All text is escaped, and the page runs no script.

A block that shows numbers has a `name`, unique on its page, under which they are written as CSV.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import jinja2
import numpy as np
import pandas as pd

from oncofed import __version__
from oncofed.data.writing import write_table
from oncofed.files import write_bytes
from oncofed.learning.assessment import Estimate
from oncofed.report import wording

Tone = Literal["good", "neutral", "caution", "alarm"]
# Okabe and Ito's colours first, which readers with colour blindness can tell apart.
COLOURS = (
    *("#0b6fb0", "#d9770b", "#009e73", "#c2559c", "#56b4e9", "#8c564b", "#6f5bd0", "#b5a000"),
    *("#d6453d", "#5b6773", "#17a9b8", "#7fb241"),
)


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def ticks_around(low: float, high: float) -> list[float]:
    """Round numbers, of which the first and the last enclose these two."""
    rough = (high - low) / 5 or 0.1
    power = 10 ** np.floor(np.log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
    first, last = np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9)
    return [round(at * step, 10) + 0.0 for at in np.arange(min(first, last - 1), last + 1)]


class Block:
    """Each kind is drawn by the macro of its name in `templates/blocks.html`."""


@dataclass
class Heading(Block):
    text: str


@dataclass
class Paragraph(Block):
    text: str
    small: bool = False


@dataclass
class Bullets(Block):
    items: Sequence[str]


@dataclass
class Code(Block):
    """Text to copy or compare exactly, such as a command or a fingerprint."""

    text: str


@dataclass
class Verdict(Block):
    """A conclusion. An alarm is repeated at the top of a study's report, and in its model card."""

    tone: Tone
    title: str
    text: str = ""


@dataclass
class Cards(Block):
    """A few large numbers side by side, by their labels."""

    values: Mapping[str, object]


@dataclass
class Group(Block):
    """Blocks side by side, as many as fit."""

    blocks: Sequence[Block]


@dataclass
class Folded(Block):
    """Blocks that the reader can open."""

    summary: str
    blocks: Sequence[Block]


@dataclass
class Numbers(Block):
    name: str
    caption: str
    frame: pd.DataFrame

    def csv(self) -> pd.DataFrame:
        """A column of estimates becomes three."""
        columns = []
        for name, cells in self.frame.reset_index(drop=True).items():
            if not (cells.dtype == object and any(isinstance(one, Estimate) for one in cells)):
                columns.append(cells.infer_objects())
                continue
            for part, title in {
                "value": name,
                "low": f"{name} low",
                "high": f"{name} high",
            }.items():
                columns.append(pd.Series([getattr(one, part, None) for one in cells], name=title))
        return pd.concat(columns, axis=1) if columns else self.frame


@dataclass
class Table(Numbers):
    """The frame's columns, not its index. Cells are text, numbers, `Estimate`s or None."""

    most_rows: int = 300
    """Further rows are only in the CSV file."""

    def numeric(self) -> list[bool]:
        return [
            any(isinstance(cell, Real | Estimate) for cell in cells.iloc[: self.most_rows])
            for _, cells in self.frame.items()
        ]


@dataclass
class Intervals(Table):
    """A table with a forest plot of its columns of `Estimate`s. The first column names the rows."""

    axis: str = ""
    reference: float | None = None
    """Where a dashed line is drawn, such as at chance."""
    first_colour: int = 0

    def series(self) -> list[int]:
        """The positions of the columns that are plotted."""
        columns = enumerate(self.frame.to_numpy(object).T)
        return [at for at, cells in columns if any(isinstance(one, Estimate) for one in cells)]

    def ticks(self) -> list[float]:
        estimates = [one for one in self.frame.to_numpy(object).flat if isinstance(one, Estimate)]
        ends = [end for one in estimates for end in (one.value, one.low, one.high)]
        known = [end for end in (*ends, self.reference) if end is not None] or [0, 1]
        return ticks_around(min(known), max(known))


@dataclass
class Bars(Table):
    """A table with a bar for each number in its last column, which may be negative."""

    whole: float = 0
    """What a full bar stands for, unless a number is larger."""

    def spans(self) -> list[tuple[float, float]]:
        """Each bar's start and width, in per cent."""
        values = np.nan_to_num(self.frame.iloc[: self.most_rows, -1].to_numpy(float))
        low = values.min(initial=0)
        scale = 100 / (values.max(initial=self.whole) - low or 1)
        return [((min(value, 0) - low) * scale, abs(value) * scale) for value in values]


@dataclass
class HeatMap(Numbers):
    """The frame's index names the rows. Zeros are left blank."""

    shades: Any = None
    """Rows x columns, from -1 to 1. Without it, the numbers over the largest of them."""
    show_numbers: bool = True
    across: str = ""
    """What the columns are; the index's name says what the rows are."""
    most_rows: int = 1000

    def csv(self) -> pd.DataFrame:
        return self.frame.reset_index(allow_duplicates=True)

    def rows(self) -> Iterator[tuple[object, Iterable[tuple[object, float]]]]:
        shades = self.shades
        if shades is None:
            shades = np.nan_to_num(self.frame.apply(pd.to_numeric, errors="coerce").to_numpy(float))
            shades = shades / (np.abs(shades).max(initial=0) or 1)
        rows = zip(self.frame.to_numpy(object), np.nan_to_num(np.asarray(shades)), strict=True)
        for label, (cells, row) in zip(self.frame.index[: self.most_rows], rows, strict=False):
            yield label, zip(cells, row.tolist(), strict=True)


@dataclass
class Figure(Numbers):
    """Made by the functions of `figures`."""

    svg: str
    legend: Mapping[str, str] = field(default_factory=dict)
    """Labels and their colours."""


@dataclass
class Section:
    title: str
    blocks: Sequence[Block]

    @property
    def anchor(self) -> str:
        return slug(self.title)


@dataclass
class Page:
    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    kind: str = "Report"
    """What sort of document this is, shown above the title."""

    def html(self, numbers: str | None = None) -> str:
        """`numbers` is the name of the folder, beside the page, that holds the CSV files."""
        return render("page.html", page=self, numbers=numbers, version=__version__)

    def write(self, path: Path, numbers: str | None = None) -> None:
        """With `numbers`, also write every table's and figure's CSV into a folder of that name."""
        if numbers:
            blocks = [block for block in walk(self.sections) if isinstance(block, Numbers)]
            assert len({slug(block.name) for block in blocks}) == len(blocks), "names must differ"
            for block in blocks:
                write_table(block.csv(), path.parent / numbers / f"{slug(block.name)}.csv")
        write_bytes(path, self.html(numbers).encode())


def walk(parts: Iterable[Section | Block]) -> Iterator[Block]:
    for part in parts:
        if isinstance(part, Section | Group | Folded):
            yield from walk(part.blocks)
        else:
            yield part


def slug(name: str) -> str:
    """Safe as a file's name on any system. Names that hold users' text need a number too."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80]


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("oncofed.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": wording.shown, "interval": wording.interval, "slug": slug}
    environment.filters |= {"colour": colour, "kind": lambda block: type(block).__name__}
    environment.tests["estimate"] = lambda value: isinstance(value, Estimate)
    return environment
