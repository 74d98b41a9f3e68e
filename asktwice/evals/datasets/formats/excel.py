"""Excel workbooks."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from asktwice.errors import InputError
from asktwice.evals.datasets.cells import json_value
from asktwice.evals.datasets.formats.table import HEADER_ROWS, Table, below_header, check_rows, check_size, find_header

_NUMBER_FORMAT = re.compile(r"(?P<group>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<percent>%?)")


def _shown(value: Any, number_format: str | None) -> Any:
    """An Excel cell as its sheet shows it. Excel stores 007, 1.10 and 50% as a number and a format."""
    pattern = (number_format or "").split(";")[0].lower()
    if isinstance(value, bool):
        return value
    if isinstance(value, date) and "m" in pattern and "h" not in pattern:
        # Excel fills in the part of a date that was not typed.
        if "d" not in pattern and "y" in pattern:
            return f"{value:%Y-%m}"
        if "d" in pattern and "y" not in pattern:
            return f"{value.day} {value:%B}"
    if not isinstance(value, int | float):
        return json_value(value)
    if match := _NUMBER_FORMAT.fullmatch(pattern):
        decimals = len(match["decimals"] or "")
        width = len(match["whole"]) + (decimals + 1 if decimals else 0)
        shown = f"{value:0{width}{',' if match['group'] else ''}.{decimals}{match['percent'] or 'f'}}"
        return value if shown == str(value) else shown
    # Excel keeps 15 digits; any beyond are the noise of binary arithmetic.
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would hide rows.
    yield from sheet.iter_rows()


def _values(cells: Iterable[Any]) -> list[Any]:
    values = [_shown(cell.value, cell.number_format) for cell in cells]
    # Formatting alone can stretch a row to the sheet's last column.
    while values and values[-1] is None:
        values.pop()
    return values


def _sheet_values(sheet: Any, file: BinaryIO) -> list[list[Any]]:
    """A formula gives its saved result. With none saved it is text: that is how pandas writes the answer "=1+1"."""
    import openpyxl

    rows, has_formulas = [], False
    for cells in _rows(sheet):
        rows.append(_values(cells))
        has_formulas = has_formulas or any(cell.data_type == "f" for cell in cells)
    if has_formulas:
        results = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet.title]
        for row, cells in zip(rows, _rows(results), strict=True):
            for place, cell in enumerate(cells[: len(row)]):
                if cell.value is not None or cell.data_type != "n":
                    row[place] = _shown(cell.value, cell.number_format)
    return rows


def _count_rows(archive: zipfile.ZipFile, name: str) -> int:
    """Counts a sheet's closing tags, since openpyxl takes minutes over millions of rows."""
    count, tail = 0, b""
    with archive.open(name) as sheet:
        while chunk := sheet.read(2**20):
            count += (tail + chunk).count(b"row>")
            tail = chunk[-3:]
    return count


def read_excel(path: Path, named: Mapping[str, str], limit: int | None) -> Table:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            for name in archive.namelist():
                if "worksheets/" in name and not limit:
                    check_rows(_count_rows(archive, name) - 1)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True)
            headers = {
                sheet.title: find_header([_values(cells) for cells in islice(_rows(sheet), HEADER_ROWS)], named)
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            }
            titles = [title for title, (rank, _) in headers.items() if rank[0]] or list(headers)[:1]
            if len(titles) > 1:
                raise InputError(f"Sheets {', '.join(map(repr, titles))} each have questions. Save each as a file.")
            rows = _sheet_values(book[titles[0]], file)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"It is not a readable Excel workbook ({error}). Save it again, with no password.") from error
    if not rows:
        return Table([], [])
    index = headers[titles[0]][1]
    # A sheet's cells cannot slip into the wrong column, so a note beside the table is just another column.
    rows[index] += [None] * (max(map(len, rows)) - len(rows[index]))
    return below_header(iter(rows), index, "")
