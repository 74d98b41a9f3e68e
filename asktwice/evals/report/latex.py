"""A table as LaTeX, to `\\input` into a document that loads booktabs and graphicx."""

import re
import textwrap
from collections.abc import Sequence

from asktwice.evals.report.blocks import Cell, Table
from asktwice.printable import printable

_NEEDS = r"% Needs \usepackage{booktabs,graphicx}. Text in other scripts than Latin needs XeLaTeX or LuaLaTeX."
# A float cannot break across pages, so a longer table goes on in another.
_LINES_A_PAGE = 40
_HEADING_WIDTH, _CELL_WIDTH = 12, 40

_SYMBOLS = {
    **{sign: "\\" + sign for sign in "{}$&#_%"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # At the start of a row, they would be options of the line break.
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "−": "$-$",
}
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")
_OPENING_QUOTE = re.compile(r"(?<![^\s(])''")


def latex_table(table: Table, title: str, legend: str) -> str:
    """One float, or several with one number. A table that is wider than the line is scaled down to it."""
    rows = [[_lines(cell) for cell in row] for row in table.cells]
    sides = ["l" if index < table.labels else "r" for index in range(len(table.columns))]
    headings = _row([_wrapped(heading, _HEADING_WIDTH) for heading in table.columns], sides, "b")
    parts: list[list[str]] = [[]]
    used = 0
    for row in rows:
        height = max(map(len, row))
        if parts[-1] and used + height > _LINES_A_PAGE:
            parts.append([])
            used = 0
        parts[-1].append(_row(row, sides, "t"))
        used += height
    lines = [_NEEDS]
    for index, part in enumerate(parts):
        lines += [
            r"\begin{table}[!htbp]",
            r"\centering\small",
            rf"\addtocounter{{table}}{{-1}}\caption[]{{{_escaped(title)} (continued)}}"
            if index
            else rf"\caption{{{_escaped(title)}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(sides)}}}",
            *(r"\toprule", headings, r"\midrule", *part, r"\bottomrule"),
            r"\end{tabular}}",
            *([rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_escaped(legend)}}}"] if legend else []),
            r"\end{table}",
        ]
    # LaTeX gives up when too many floats wait for a place.
    return "\n".join(lines) + ("\n\\clearpage\n" if len(parts) > 1 else "\n")


def _row(cells: Sequence[list[str]], sides: Sequence[str], anchor: str) -> str:
    def stacked(lines: list[str], side: str) -> str:
        text = r"\\".join(lines)
        return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text

    return " & ".join(stacked(lines, side) for lines, side in zip(cells, sides, strict=True)) + r" \\"


def _lines(cell: Cell) -> list[str]:
    details = _wrapped(cell.detail, _CELL_WIDTH) if cell.detail else []
    return [*_wrapped(cell.text, _CELL_WIDTH), *(rf"{{\scriptsize {line}}}" for line in details)]


def _wrapped(text: str, width: int) -> list[str]:
    lines = textwrap.wrap(text, width, break_long_words=False)
    return [_escaped(line) for line in lines] or [""]


def _escaped(text: str) -> str:
    line = _MINUS.sub("−", printable(" ".join(text.split()))).translate(str.maketrans(_SYMBOLS))
    return _OPENING_QUOTE.sub("``", re.sub("-(?=-)", "-{}", line))
