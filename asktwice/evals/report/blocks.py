"""What a section of the report is made of. All text in a block is plain: the page and the terminal escape it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlencode

from asktwice.evals.metrics import Figures

UNDEFINED = "n/a"

Tone = Literal["good", "bad"]


@dataclass(frozen=True)
class Cell:
    """A table cell with more than text. A `bar` or a `shade` is from 0 to 1, and a `link` is an `address`.

    The terminal shows only the text and the `warning`.
    """

    text: str
    detail: str = ""
    bar: float | None = None
    shade: float | None = None
    tone: Tone = "good"
    link: str = ""
    warning: str = ""


@dataclass(frozen=True, kw_only=True)
class _Scoped:
    """With a `model`, the page shows it only while that model is chosen."""

    model: str = ""


@dataclass(frozen=True)
class Prose(_Scoped):
    """A paragraph. A `lead` states a finding and is shown in the terminal too; others explain, on the page only."""

    text: str
    lead: bool = False
    warning: bool = False


@dataclass(frozen=True)
class Table(_Scoped):
    """The first `labels` columns name a row. A `folded` table opens on a click; `cards` stack on a narrow screen.

    `marked` is the number of a row that stands out.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    labels: int = 1
    note: str = ""
    terminal: bool = False
    folded: bool = False
    cards: bool = False
    marked: int | None = None

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows]


@dataclass(frozen=True)
class Plot(_Scoped):
    """Named series of (x, y) points. `marked` names one that stands out."""

    title: str
    series: dict[str, list[tuple[float, float]]]
    marked: str = ""


@dataclass(frozen=True)
class Plots:
    """Plots that share their axes' labels and one legend. An axis shows percentages unless it says otherwise."""

    x_label: str
    y_label: str
    plots: Sequence[Plot]
    lines: bool = False
    diagonal: bool = False
    x_percent: bool = True
    y_percent: bool = True


@dataclass(frozen=True)
class Side:
    """A trace. Each step is a subquestion (or nothing), its answer, and whether to mark it."""

    title: str
    steps: Sequence[tuple[str, str, bool]]
    answer: str


@dataclass(frozen=True)
class Pair:
    """Two traces of one question, side by side. It opens on a click."""

    title: str
    question: str
    left: Side
    right: Side


@dataclass(frozen=True)
class Verdict(_Scoped):
    """What to do about one model, why, and the lines of `code` that do it.

    `outcomes` are the right answers given and lost, then the wrong ones stopped and given, with their shares as `bar`.
    The page sets the name of the `method` apart from the words around it.
    """

    title: str
    finding: str
    method: str = ""
    meaning: str = ""
    facts: Sequence[tuple[str, Cell]] = ()
    outcomes: Sequence[Cell] = ()
    code: Sequence[str] = ()
    reasons: Sequence[tuple[str, str]] = ()
    warnings: Sequence[str] = ()
    terminal: bool = False


@dataclass(frozen=True)
class Cases(_Scoped):
    """A few questions, each with what was answered, and a link to the rest of their kind."""

    title: str
    cases: Sequence[tuple[Cell, Sequence[tuple[str, str]]]]
    rest: Cell


Block = Prose | Table | Plots | Pair | Verdict | Cases


@dataclass(frozen=True)
class Section:
    """`figures` are its keys in `report --json`. A section with no blocks is left off the page and the terminal."""

    title: str
    blocks: Sequence[Block]
    figures: dict[str, list[Figures]] = field(default_factory=dict)


def number(value: float | None, style: str = ".3f") -> str:
    return UNDEFINED if value is None else format(value, style)


def estimate(figures: Figures, name: str, style: str = ".3f") -> Cell:
    """A figure above its interval, where it has one."""
    interval = figures.get(f"{name}_ci")
    return Cell(number(figures[name], style), " to ".join(format(bound, style) for bound in interval or []))


def address(section: str, **filters: str) -> str:
    """A place on the page, as `assets/address.js` reads it."""
    return f"#{section}?{urlencode(filters, errors='replace')}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def dollars(cost: float) -> str:
    return "<$0.0001" if 0 < cost < 0.0001 else f"${cost:,.{4 if cost < 1 else 2}f}" if cost else "$0"
