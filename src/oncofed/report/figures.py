"""Plots as inline SVG. Each takes the table of its numbers, whose column names label the axes.

Importing matplotlib would add a tenth to a study's time, so `lines`, which every study draws, fills
a template instead.
"""

import io
import re
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.report.page import Figure, colour, render, ticks_around

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INK, _RULE = "#4a5662", "#dfe4e9"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "oncofed",
    "svg.image_inline": True,
    # A dollar sign in a class's name is a dollar sign.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#aab4be",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": _RULE,
    "grid.linewidth": 0.6,
    "xtick.bottom": False,
    "ytick.left": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}
_SQUARE = (4.4, 4.2)  # inches
_LONGEST_LABEL = 28
_MOST_VECTOR_POINTS = 400


def lines(
    name: str,
    caption: str,
    frame: pd.DataFrame,
    x: str,
    y: str,
    *,
    by: str | None = None,
    band: tuple[str, str] | None = None,
    steps: bool = False,
    markers: bool = False,
    unit_square: bool = False,
    y_range: tuple[float, float] | None = None,
    colours: Mapping[str, str] | None = None,
) -> Figure:
    """One line for each value of the column `by`. `band` names the columns of an interval.

    `steps` holds each value until the next; `unit_square` plots 0 to 1 around a diagonal.
    """
    known = frame.dropna(subset=[x, y, *(band or ())])
    series = _series(known, by)
    inks = {label: colours[label] if colours else colour(at) for at, label in enumerate(series)}
    width, height = (340, 340) if unit_square else (560, 270)
    heights = known[[y, *(band or ())]].to_numpy(float)
    across = _Axis((0, 1) if unit_square else (frame[x].min(), frame[x].max()), 0, width)
    up = _Axis((0, 1) if unit_square else y_range or (heights.min(), heights.max()), height, 0)

    def points(rows: pd.DataFrame, column: str) -> list[tuple[float, float]]:
        lefts, tops = across.pixels(rows[x]), up.pixels(rows[column])
        if steps:
            lefts, tops = lefts.repeat(2)[1:], tops.repeat(2)[:-1]
        return list(zip(lefts.tolist(), tops.tolist(), strict=True))

    drawn = [
        {
            "colour": inks[label],
            "points": points(rows, y),
            "band": band and points(rows, band[0]) + points(rows, band[1])[::-1],
        }
        for label, rows in series.items()
    ]
    axes = {"x": x, "y": y, "across": across.labels(), "up": up.labels(), "diagonal": unit_square}
    svg = render("lines.svg", lines=drawn, markers=markers, width=width, height=height, **axes)
    return Figure(name, caption, frame, svg, {label: ink for label, ink in inks.items() if label})


class _Axis:
    def __init__(self, span: tuple[float, float], start: int, end: int) -> None:
        self.ticks, self.ends = ticks_around(*span), (start, end)

    def pixels(self, values: Any) -> NDArray[Any]:
        span = self.ticks[0], self.ticks[-1]
        return np.asarray(np.interp(np.asarray(values, float), span, self.ends)).round(1)

    def labels(self) -> list[tuple[str, float]]:
        return list(zip(map("{:g}".format, self.ticks), self.pixels(self.ticks), strict=True))


def scatter(
    name: str,
    caption: str,
    frame: pd.DataFrame,
    x: str,
    y: str,
    *,
    by: str | None = None,
    diagonal: bool = False,
) -> Figure:
    series = _series(frame, by)

    def draw(axes: Axes) -> None:
        many = len(frame) > _MOST_VECTOR_POINTS
        for at, rows in enumerate(series.values()):
            axes.plot(
                *rows[[x, y]].to_numpy(float).T,
                "o",
                color=colour(at),
                markersize=3 if many else 5,
                markeredgewidth=0,
                alpha=0.7,
                rasterized=many,
            )
        if diagonal:
            ends = [frame[[x, y]].min(axis=None), frame[[x, y]].max(axis=None)]
            axes.plot(ends, ends, color="#aab4be", linewidth=1, linestyle="--", zorder=1)
        axes.set(xlabel=x, ylabel=y)

    return Figure(name, caption, frame, plot(draw, _SQUARE), _legend(series))


def boxes(name: str, caption: str, frame: pd.DataFrame, value: str, *, by: str) -> Figure:
    """One horizontal box of `value` for each value of `by`. Whiskers reach the extremes."""
    series = _series(frame.dropna(subset=value), by)

    def draw(axes: Axes) -> None:
        ends = [rows[value].quantile([0, 0.25, 0.5, 0.75, 1]) for rows in series.values()]
        least, lower, median, upper, most = np.reshape(np.array(ends, float), (-1, 5)).T
        at = np.arange(len(series))
        axes.hlines(at, least, most, color=_INK, linewidth=1)
        axes.hlines(at, lower, upper, color="#a9cde6", linewidth=13)
        axes.vlines(median, at - 0.3, at + 0.3, color=colour(0), linewidth=2)
        axes.set_xlabel(value)

    return Figure(name, caption, frame, plot_rows(draw, list(series)))


def image(name: str, caption: str, values: NDArray[Any], *, diverging: bool = False) -> Figure:
    """A matrix as pixels, NaN left blank. Its numbers are rows of `row`, `column` and `value`."""
    row, column = np.indices(values.shape).reshape(2, -1)
    frame = pd.DataFrame({"row": row, "column": column, "value": values.ravel()}).dropna()
    low, high = frame["value"].min(), frame["value"].max()
    if diverging:
        high = max(-low, high)
        low = -high

    def draw(axes: Axes) -> None:
        colours = "RdBu_r" if diverging else "viridis"
        axes.imshow(values, colours, vmin=low, vmax=high, interpolation="none", aspect="auto")
        axes.set_axis_off()

    ends = ("#053061", "#67001f") if diverging else ("#440154", "#fde725")
    legend = {f"{low:.3g}": ends[0], f"{high:.3g}": ends[1]}
    return Figure(name, caption, frame, plot(draw, (3, 3), margins=(0, 0)), legend)


def plot_rows(draw: Callable[[Axes], None], labels: list[str], width: float = 6.4) -> str:
    """A plot whose rows, at 0, 1, ... from the top, have these labels."""
    short = [
        label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
        for label in labels
    ]

    def with_labels(axes: Axes) -> None:
        draw(axes)
        axes.set(yticks=[], ylim=(len(labels) - 0.4, -0.6))
        for at, label in enumerate(short):  # a tick costs five times as much
            axes.text(
                -0.02, at, label, ha="right", va="center", transform=axes.get_yaxis_transform()
            )

    left = 0.25 + 0.085 * max(map(len, short), default=0)
    return plot(with_labels, (width, 0.9 + 0.26 * len(labels)), margins=(left, 0.55))


def plot(
    draw: Callable[[Axes], None],
    size: tuple[float, float],
    margins: tuple[float, float] = (0.72, 0.55),
) -> str:
    """The SVG of whatever `draw` puts on the axes. Sizes are inches; margins left and below."""
    import matplotlib
    from matplotlib import figure
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    (width, height), (left, bottom), text = size, margins, io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        canvas = FigureCanvasSVG(figure.Figure(size, dpi=160, frameon=False))
        canvas.figure.set_layout_engine("none")
        spare = 0.14 if left else 0
        extent = (width - left - spare) / width, (height - bottom - spare) / height
        axes = canvas.figure.add_axes((left / width, bottom / height, *extent))
        axes.locator_params(nbins=6)
        # Placing the labels here spares matplotlib measuring every tick.
        axes.xaxis.set_label_coords(0.5, -0.33 / (extent[1] * height))
        axes.yaxis.set_label_coords(-0.53 / (extent[0] * width), 0.5)
        draw(axes)
        canvas.print_svg(text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    # Groups' ids would repeat from one figure to the next.
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def _series(frame: pd.DataFrame, by: str | None) -> dict[str, pd.DataFrame]:
    if by is None:
        return {"": frame}
    return {str(label): rows for label, rows in frame.groupby(by, sort=False, observed=True)}


def _legend(series: dict[str, pd.DataFrame]) -> dict[str, str]:
    return {label: colour(at) for at, label in enumerate(series) if label}
