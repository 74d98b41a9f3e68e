"""Where the marks of a plot go. `assets/plots.html` draws them, as SVG that follows the page's theme."""

from collections.abc import Callable, Iterator
from itertools import product
from math import cos, pi, sin
from typing import NamedTuple

from matplotlib.ticker import MaxNLocator

from asktwice.evals.report.blocks import Plot, Plots, shortened

# The page has this many colours, and as many shapes. More lines than that get a small panel each.
STYLES = 6
MAX_POINTS = 200
MAX_LABEL = 34
_LETTER, _LINE = 7.2, 14  # The room that a label takes.

Point = tuple[float, float]
Box = tuple[float, float, float, float]


class Axis(NamedTuple):
    """`start` and `end` are places in the picture, as are the ticks'."""

    start: float
    end: float
    ticks: list[tuple[float, str]]
    place: Callable[[float], float]


class Caption(NamedTuple):
    """A point's name, and where the line that leads to it ends."""

    text: str
    at: Point
    leader: Point


class Trace(NamedTuple):
    name: str
    colour: int
    shape: int
    points: list[Point]
    marks: list[Point]
    caption: Caption | None = None


class Drawing(NamedTuple):
    """`named` has a name beside each point, `panels` a picture for each series, and `keyed` a legend."""

    kind: str
    size: Point
    x: Axis
    y: Axis
    traces: list[Trace]


def lay_out(group: Plots, plot: Plot) -> Drawing:
    series = {name: points for name, points in plot.series.items() if points}
    names = list(dict.fromkeys(name for each in group.plots for name in each.series))
    is_named = not group.lines and all(len(points) <= 1 for each in group.plots for points in each.series.values())
    kind = "named" if is_named else "panels" if group.lines and len(series) > STYLES else "keyed"
    width, height = (190, 140) if kind == "panels" else (440, 310)
    left, bottom, most = (38, 22, 3) if kind == "panels" else (58, 46, 6)
    xs, ys = ([point[at] for points in series.values() for point in points] for at in (0, 1))
    ends = [0.0, 1.0] if group.diagonal else [0.0] if group.lines else []
    x = _axis(xs + ends, left, width - 18, most, percent=group.x_percent, whole=group.lines)
    y = _axis(ys + ends, height - bottom, 12, most, percent=group.y_percent, whole=group.lines)
    traces = []
    for name, points in series.items():
        placed = [(x.place(a), y.place(b)) for a, b in _thinned(points, MAX_POINTS if group.lines else len(points))]
        at = names.index(name) if kind == "keyed" else 0
        traces.append(
            Trace(
                name, at % STYLES, (at + at // STYLES) % STYLES, placed, _thinned(placed, 12) if group.lines else placed
            )
        )
    if is_named:
        traces = list(_captioned(traces, plot.marked, (x.start, 0, width, y.start)))
    return Drawing(kind, (width, height), x, y, traces)


def _thinned(points: list[Point], most: int) -> list[Point]:
    return points if len(points) <= most else [points[at * (len(points) - 1) // (most - 1)] for at in range(most)]


def _axis(values: list[float], start: float, end: float, most: int, *, percent: bool, whole: bool) -> Axis:
    low, high = min(values, default=0), max(values, default=1)
    if high - low < 0.05:
        low, high = max(min(low, 0), min(low, 0.95) - 0.05), max(high, 0.05)
    found = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole and not percent).tick_values(low, high)
    ticks = [round(float(tick), 9) + 0.0 for tick in found]
    first, last = max(tick for tick in ticks if tick <= low + 1e-9), min(tick for tick in ticks if tick >= high - 1e-9)

    def place(value: float) -> float:
        return round(start + (end - start) * (value - first) / (last - first), 1)

    texts = {tick: f"{100 * tick:g}%" if percent else f"{tick:,.10g}" for tick in ticks if first <= tick <= last}
    return Axis(start, end, [(place(tick), text) for tick, text in texts.items()], place)


def _captioned(traces: list[Trace], marked: str, room: Box) -> Iterator[Trace]:
    """Each name takes the nearest free place around its point, if it can one whose line crosses nothing."""
    taken = [(x - 5, y - 5, x + 5, y + 5) for trace in traces for x, y in trace.points]
    lines: list[Box] = []
    for trace in sorted(traces, key=lambda each: each.name != marked):
        text = shortened(trace.name, MAX_LABEL)
        places = []
        for caption, box, line in _places(text, trace.points[0], bold=trace.name == marked):
            is_inside = room[0] <= box[0] and room[1] <= box[1] and box[2] <= room[2] and box[3] <= room[3]
            if not is_inside or _overlap([box], taken):
                places.append((3 - is_inside, caption, box, line))
                continue
            places.append((int(_overlap(line, taken) or _overlap([box], lines)), caption, box, line))
            if not places[-1][0]:
                break
        _, caption, box, line = min(places, key=lambda place: place[0])
        taken, lines = [*taken, box], lines + line
        yield trace._replace(caption=caption)


def _places(text: str, point: Point, *, bold: bool) -> Iterator[tuple[Caption, Box, list[Box]]]:
    """A caption, its box, and dots along its line."""
    half, (x, y) = _LETTER * len(text) * (0.56 if bold else 0.5), point
    for reach, turn in product(range(8, 170, 15), (0, 8, 12, 4, 14, 2, 10, 6, 15, 1, 9, 7, 13, 3, 11, 5)):
        across, down = cos(turn * pi / 8), sin(turn * pi / 8)
        tip = round(x + reach * across, 1), round(y + reach * down, 1)
        a, b = round(tip[0] + half * max(-1, min(1, 3 * across)), 1), round(tip[1] + _LINE / 2 * down, 1)
        line = [(x + step * across, y + step * down) * 2 for step in range(10, reach, 6)]
        yield Caption(text, (a, b), tip), (a - half, b - _LINE / 2, a + half, b + _LINE / 2), line


def _overlap(some: list[Box], others: list[Box]) -> bool:
    return any(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for a in some for b in others)
