"""Pictures for print, each with its title, legend and caption."""

import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from asktwice.evals.report.blocks import Plot, Plots
from asktwice.printable import printable

PICTURES = ("svg", "pdf", "png")

# The three lengths share no factor, so series differ in shape too, and can be told apart in grey.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^DvPX*<>pdh"
_DASHES = ("-", "--", "-.")
# Publishers refuse Type 3 fonts. A name with dollar signs is no formula.
_SETTINGS: Any = {"font.size": 9, "pdf.fonttype": 42, "text.parse_math": False}
_PANEL, _LINE, _LETTERS_AN_INCH = 2.9, 0.17, 14


class Bar(NamedTuple):
    name: str
    value: float
    interval: list[float]


def picture(group: Plots, form: str, title: str, caption: str) -> bytes:
    """The bytes of an SVG, PDF or PNG file. It touches no global state of pyplot."""
    names = list(dict.fromkeys(name for plot in group.plots for name in plot.series))
    styles = {name: _style(index, group.lines) for index, name in enumerate(names)}
    across = 2 if len(group.plots) == 4 else min(3, len(group.plots))
    down, width = math.ceil(len(group.plots) / across), max(5.5, _PANEL * across)
    room = int(width * _LETTERS_AN_INCH)
    columns = max(1, min(len(names), room // (max(map(len, names), default=0) + 9)))
    heading, below = _wrapped(title, room * 3 // 4), _wrapped(caption, room)
    legend_height = _LINE * 1.2 * (math.ceil(len(names) / columns) + 1)
    heights = [_PANEL * down + _LINE * (heading.count("\n") + 2), legend_height, _LINE * (below.count("\n") + 1)]
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(width, sum(heights)), layout="constrained")
        top, middle, bottom = figure.subfigures(3, squeeze=False, height_ratios=heights)[:, 0]
        figure.suptitle(heading, fontweight="bold")
        for index, plot in enumerate(group.plots, 1):
            _draw(top.add_subplot(down, across, index), group, plot, styles)
        handles = [Line2D([], [], **style) for style in styles.values()]
        middle.legend(handles, [_wrapped(name, room - 9) for name in names], loc="center", ncols=columns, frameon=False)
        return _saved(figure, bottom, below, form)


def bars(rows: Sequence[Bar], axis: str, form: str, title: str, caption: str) -> bytes:
    """Percentages as a bar chart, each with a line across its interval."""
    width = 6.5
    room = int(width * _LETTERS_AN_INCH)
    heading, below = _wrapped(title, room * 3 // 4), _wrapped(caption, room)
    heights = [0.3 * len(rows) + _LINE * (heading.count("\n") + 5), _LINE * (below.count("\n") + 2)]
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(width, sum(heights)), layout="constrained")
        top, bottom = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
        figure.suptitle(heading, fontweight="bold")
        axes = top.add_subplot()
        axes.barh(range(len(rows)), [row.value for row in rows], 0.7, color=_COLOURS[5])
        for place, row in enumerate(rows):
            axes.plot(row.interval, [place] * len(row.interval), color="black", linewidth=0.8, marker="|")
        axes.axvline(0, color="black", linewidth=0.6)
        axes.set_yticks(range(len(rows)), [_wrapped(row.name, 50) for row in rows])
        values = axes.secondary_yaxis("right")
        values.set_yticks(range(len(rows)), [f"{row.value:.1f}%" for row in rows])
        values.tick_params(length=0)
        values.spines[:].set_visible(False)
        axes.set(xlabel=axis, ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(100))
        axes.spines[["top", "right"]].set_visible(False)
        return _saved(figure, bottom, below, form)


def _saved(figure: Figure, bottom: SubFigure, caption: str, form: str) -> bytes:
    bottom.text(0.02, 0.9, caption, va="top", fontsize=8)
    image = io.BytesIO()
    figure.savefig(image, format=form, dpi=300, bbox_inches="tight")
    return image.getvalue()


def _style(index: int, lines: bool) -> dict[str, Any]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)] if lines else "none",
        "linewidth": 1,
        "markersize": 4 if lines else 6,
        "alpha": 0.85,
    }


def _draw(axes: Axes, group: Plots, plot: Plot, styles: dict[str, dict[str, Any]]) -> None:
    if group.diagonal:
        axes.plot([0, 1], [0, 1], color="grey", linewidth=0.6, linestyle=":")
    for name, points in plot.series.items():
        every = 1 + len(points) // 25 if group.lines else 1
        axes.plot([x for x, _ in points], [y for _, y in points], markevery=every, clip_on=False, **styles[name])
    if group.x_percent:
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    if group.y_percent:
        lowest = min((y for points in plot.series.values() for _, y in points), default=0)
        axes.set_ylim(min(0, lowest), min(1, max(0.05, axes.get_ylim()[1])))
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_title(_wrapped(plot.title, 36), fontsize=9)
    axes.set(xlabel=group.x_label, ylabel=group.y_label)
    axes.grid(color="#e3e6ea")
    axes.spines[["top", "right"]].set_visible(False)


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width)
