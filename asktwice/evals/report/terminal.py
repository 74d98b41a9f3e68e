"""The report's findings and main tables, for a terminal."""

from collections.abc import Iterable
from typing import Literal

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from asktwice.evals.report.blocks import Cell, Prose, Section, Table, Verdict
from asktwice.printable import printable

WIDTH = 100


def print_sections(scope: str, sections: Iterable[Section]) -> None:
    console = Console()
    console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    console.print(_plain(scope, "bold"))
    for section in sections:
        for block in section.blocks:
            if isinstance(block, Prose) and block.lead:
                console.print(_plain(block.text))
            elif isinstance(block, Verdict) and block.terminal:
                console.print(_plain(""), _plain(block.title, "bold"), sep="\n")
                for text in filter(
                    None, (block.meaning, block.finding, *dict(block.reasons).values(), *block.warnings)
                ):
                    console.print(_plain(text))
                for line in block.code:  # Whole, so that it can be pasted.
                    console.print(Text(f"  {printable(line)}"), soft_wrap=True)
            elif isinstance(block, Table) and block.terminal:
                console.print(_plain(""), _plain(f"{section.title}: {block.title}", "bold"), sep="\n")
                console.print(_table(block, console.width))
                for warning in _warnings(block.cells):
                    console.print(_plain(warning))


def _table(block: Table, room: int) -> RichTable:
    # Headings wrap, and then the gaps narrow, before a figure is split.
    widths = [
        max(1, *map(len, heading.split()), *(_plain(cell.text).cell_len + bool(cell.warning) for cell in cells))
        for heading, *cells in zip(block.columns, *block.cells, strict=True)
    ]
    gap = int(sum(widths) + 2 * len(widths) <= room)
    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, gap, 0, 0))
    for index, (heading, width) in enumerate(zip(block.columns, widths, strict=True)):
        justify: Literal["left", "right"] = "left" if index < block.labels else "right"
        table.add_column(_plain(heading), justify=justify, overflow="fold", max_width=width)
    for row in block.cells:
        table.add_row(*(_plain(cell.text + "*" * bool(cell.warning)) for cell in row))
    return table


def _warnings(cells: Iterable[list[Cell]]) -> list[str]:
    return [f"* {row[0].text}: {cell.warning}" for row in cells for cell in row if cell.warning]


def _plain(text: str, style: str = "") -> Text:
    """One line that is never read as markup."""
    return Text(printable(" ".join(text.split())), style=style)
