"""Draws plots as SVG images. Titles and legends are left to the page, so no name in a run reaches matplotlib."""

import base64
import io

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from asktwice.evals.report.blocks import Plot, Plots

# A colour, a matplotlib marker and the same shape as a character: no two series differ by colour alone.
_STYLES = (
    ("#0072b2", "o", "●"),
    ("#d55e00", "s", "■"),
    ("#009e73", "^", "▲"),
    ("#b5509c", "D", "◆"),
    ("#c98f00", "v", "▼"),
    ("#3fa7dc", "P", "✚"),
    ("#7a4b2a", "X", "✖"),
    ("#5b43b8", "*", "★"),
    ("#22272e", "<", "◀"),
    ("#7d8a1e", ">", "▶"),
    ("#c2263b", "p", "⬟"),
    ("#0b7a85", "h", "⬢"),
    ("#7f8791", "d", "⧫"),
)
_INK, _RULE = "#57606a", "#e3e6ea"


def legend(group: Plots) -> dict[str, tuple[str, str, str]]:
    """The style of each series, which is the same in every plot of the group."""
    names = dict.fromkeys(name for plot in group.plots for name in plot.series)
    return {name: _STYLES[index % len(_STYLES)] for index, name in enumerate(names)}


def draw(group: Plots, plot: Plot) -> str:
    """One plot as a data URL. It touches no global state of pyplot."""
    styles = legend(group)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "asktwice", "text.parse_math": False}):
        figure = Figure(figsize=(4.2, 3.3))
        axes = figure.add_axes((0.17, 0.16, 0.78, 0.8))
        if group.diagonal:
            axes.plot([0, 1], [0, 1], color=_INK, linewidth=0.6, linestyle=":")
        for name, points in plot.series.items():
            colour, marker, _ = styles[name]
            xs, ys = [x for x, _ in points], [y for _, y in points]
            width, every = 1.1 if group.lines else 0, 1 + len(points) // 25 if group.lines else 1
            axes.plot(xs, ys, color=colour, marker=marker, markevery=every, linewidth=width, alpha=0.85, clip_on=False)
        if group.x_percent:
            axes.set_xlim(0, 1)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        if group.y_percent:
            axes.set_ylim(0, min(1, max(0.05, axes.get_ylim()[1])))
            axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_xlabel(group.x_label, color=_INK)
        axes.set_ylabel(group.y_label, color=_INK)
        axes.tick_params(length=0, pad=6, labelcolor=_INK)
        axes.grid(color=_RULE)
        axes.spines[:].set_visible(False)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
