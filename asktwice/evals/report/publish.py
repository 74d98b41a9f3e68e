"""A report's tables and plots as files for a paper, each with its title and legend.

A file replaces the one of its name. Its figures are rounded as on the page, and `report --json` has every digit.
"""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from asktwice.errors import InputError, look_up
from asktwice.evals import export
from asktwice.evals.report.blocks import UNDEFINED, Cell, Plots, Prose, Section, Table
from asktwice.evals.report.latex import latex_table
from asktwice.evals.report.panels import PICTURES, Bar, bars, picture
from asktwice.evals.report.report import Report
from asktwice.files import writing

_NUMBER = r"[+-]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?"
_INTERVAL = re.compile(rf"({_NUMBER}%?) to ({_NUMBER}%?)")


def table_text(table: Table, form: str, *, title: str = "", legend: str = "") -> str:
    """A table as `latex` or `csv`. `title` replaces the table's own, and `legend` goes before its note."""
    _, write = look_up(TABLES, form, "table format")
    return write(_with_warnings(table), title or table.title, f"{legend} {table.note}".strip())


def _with_warnings(table: Table) -> Table:
    """The cells' warnings as a last column, which leaves the figures as numbers."""
    warnings = ["; ".join(cell.warning for cell in row if cell.warning) for row in table.cells]
    rows = [[*row, warning] for row, warning in zip(table.rows, warnings, strict=True)]
    return replace(table, columns=[*table.columns, "Caution"], rows=rows) if any(warnings) else table


def check_formats(tables: Iterable[str], figures: Iterable[str]) -> None:
    for form in tables:
        look_up(TABLES, form, "table format")
    for form in figures:
        look_up(dict.fromkeys(PICTURES), form, "figure format")


def publish(report: Report, tables: Sequence[str], figures: Sequence[str]) -> list[Path]:
    """Write the tables and the pictures into the run's `tables` and `figures` folders, in each format."""
    folder, written = report.store.folder, []
    for name, title, legend, block in _titled(report._scope, report._sections.values()):
        if isinstance(block, Table):
            for form in tables:
                text = table_text(block, form, title=title, legend=legend)
                data = text.encode("utf-8-sig" if form == "csv" else "utf-8", "backslashreplace")  # For Excel.
                written.append(_write(folder / "tables" / f"{name}.{TABLES[form][0]}", data))
        for form in figures:
            image = (
                _bar_chart(block, form, title, legend)
                if isinstance(block, Table)
                else picture(block, form, title, legend)
            )
            if image:
                written.append(_write(folder / "figures" / f"{name}.{form}", image))
    return written


def _bar_chart(table: Table, form: str, title: str, legend: str) -> bytes | None:
    """A table's column of percentages with bars, where it has exactly one."""
    columns = {index for row in table.cells for index, cell in enumerate(row) if cell.bar is not None}
    if len(columns) != 1:
        return None
    column, rows = columns.pop(), []
    for row in table.cells:
        if re.fullmatch(f"{_NUMBER}%", row[column].text):
            ends = _INTERVAL.fullmatch(row[column].detail)
            value, *interval = (float(_bare(text)) for text in (row[column].text, *(ends.groups() if ends else ())))
            rows.append(Bar(", ".join(cell.text for cell in row[: table.labels]), value, interval))
    caption = f"{legend} {table.note}" + " Lines span 95% intervals." * any(row.interval for row in rows)
    return bars(rows, table.columns[column], form, title, caption) if rows else None


def _titled(scope: str, sections: Collection[Section]) -> Iterator[tuple[str, str, str, Table | Plots]]:
    """Each block with its file's name, its title, and a legend: the run's scope, its warnings and an explanation.

    The last is the paragraph just above the block, or else the one that opens its section.
    """
    blocks = (block for section in sections for block in section.blocks)
    warnings = [block.text for block in blocks if isinstance(block, Prose) and block.warning]
    scope, taken = " ".join([f"{scope.rstrip('.')}.", *warnings]), set()
    for section in sections:
        texts = [block.text if isinstance(block, Prose) and not block.lead else "" for block in section.blocks]
        for block, above in zip(section.blocks, ["", *texts], strict=False):
            if isinstance(block, Table) or (isinstance(block, Plots) and block.plots):
                meaning = above or texts[0]
                own = block.title if isinstance(block, Table) else _versus(block)
                title = f"{section.title}: {own}" if own and own != section.title else section.title
                name = stem = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:100]
                copies = 1
                while name in taken:
                    name = f"{stem}-{(copies := copies + 1)}"
                taken.add(name)
                yield name, title, f"{scope} {meaning}".strip(), block


def _versus(group: Plots) -> str:
    return f"{group.y_label} against {group.x_label[:1].lower()}{group.x_label[1:]}"


def _write(path: Path, data: bytes) -> Path:
    try:
        path.parent.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path.parent}: {error.strerror}.") from error
    with writing(path) as file:
        file.buffer.write(data)
    return path


def _csv_table(table: Table, title: str, legend: str) -> str:
    """The title and the legend are the last two columns of the first row, so that the file stays plain CSV."""
    columns = []
    for index, (heading, *cells) in enumerate(zip(table.columns, *table.cells, strict=True)):
        for name, *texts in _spread(heading, cells):
            columns.append([name, *texts] if index < table.labels else _numeric(name, texts))
    padding = [""] * len(table.rows)
    columns += [["Title", title, *padding], ["Legend", legend, *padding]]
    out = io.StringIO()
    csv.writer(out).writerows(map(export.cell, row) for row in zip(*columns, strict=False))
    return out.getvalue()


def _spread(heading: str, cells: Sequence[Cell]) -> Iterator[list[str]]:
    """A column, and then what stands under its figures: the two ends of an interval, or other details."""
    yield [heading, *(cell.text for cell in cells)]
    if not any(cell.detail for cell in cells):
        return
    intervals = [_INTERVAL.fullmatch(cell.detail) for cell in cells]
    if all(found or not cell.detail for found, cell in zip(intervals, cells, strict=True)):
        for end, name in enumerate(("low", "high"), 1):
            yield [f"{heading} {name}", *(found[end] if found else "" for found in intervals)]
    else:
        yield [f"{heading} detail", *(cell.detail for cell in cells)]


def _numeric(heading: str, texts: Sequence[str]) -> list[str]:
    """A column of numbers as a program reads them, with a percent sign moved to the heading."""
    known = [text for text in texts if text not in ("", UNDEFINED)]
    for unit, suffix in (("", ""), ("%", " (%)")):
        if all(re.fullmatch(_NUMBER + unit, text) for text in known):
            return [heading + suffix, *("" if text == UNDEFINED else _bare(text) for text in texts)]
    return [heading, *texts]


def _bare(figure: str) -> str:
    return re.sub("[+,%]", "", figure)


TABLES: dict[str, tuple[str, Callable[[Table, str, str], str]]] = {
    "latex": ("tex", latex_table),
    "csv": ("csv", _csv_table),
}
