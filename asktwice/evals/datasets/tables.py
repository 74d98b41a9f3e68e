"""Files of any supported format as numbered rows of named cells."""

import csv
import io
import json
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from asktwice.errors import InputError, look_up
from asktwice.evals.datasets.cells import MAX_NESTING, excel_value, is_blank, json_value, parse_json, text_of
from asktwice.evals.datasets.columns import header_score, plain_name

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 1_000
HEADER_ROWS = 50
_HEADER_CHARACTERS = 200_000
_NO_SEPARATOR = "\x1f"


class Row(NamedTuple):
    """`number` is what the user's spreadsheet or editor shows. `problem` says why a row could not be read."""

    number: int
    cells: dict[str, Any]
    problem: str = ""


@dataclass(frozen=True)
class Table:
    """`unit` is the word for one row in this format. The rows can be read once."""

    columns: list[str]
    rows: Iterable[Row]
    unit: str = "row"


def read_table(path: Path, named: Mapping[str, str]) -> Table:
    """Open a file by its extension. `named` holds the user's column names, which help to find the header."""
    read = look_up(FORMATS, path.suffix.lower() or ".txt", "file type")
    check_size(path.stat().st_size)
    return read(path, named)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It holds {size / 1e6:,.0f} MB; the limit is {MAX_BYTES / 1e6:,.0f} MB. Split the file.")


def _text(path: Path) -> str:
    decoded = charset_normalizer.from_path(path).best()
    if decoded is None:
        raise InputError("It cannot be read as text. Save it as UTF-8.")
    return str(decoded)


def _lines(text: str) -> Iterator[str]:
    return io.StringIO(text, newline=None)


def _find_header(top: Sequence[Sequence[Any]], named: Mapping[str, str]) -> tuple[tuple[int, ...], int]:
    """The rank and index of the likeliest header. It may stand below a title, even one that reads "Questions"."""
    ranks = []
    for row in top:
        cells = [text_of(cell) for cell in row if not is_blank(cell)]
        ranks.append((header_score(cells, named), len(cells), len(row)))
    best = max(ranks, default=(0, 0, 0))
    if best[0]:
        return best, ranks.index(best)
    # No question column: the first row of several cells is the best to show in the error.
    widths = [min(rank[1], 2) for rank in ranks] or [0]
    index = widths.index(max(widths))
    return (0, ranks[index][1] if ranks else 0), index


def _below_header(rows: Iterator[Sequence[Any]], index: int, too_wide: str) -> Table:
    header = [text_of(cell) for cell in next(islice(rows, index, None), [])]
    columns = [name or f"column {place}" for place, name in enumerate(header, 1)]
    _check_columns(columns)

    def body() -> Iterator[Row]:
        for number, row in enumerate(rows, index + 2):
            if not all(map(is_blank, row[len(header) :])):
                yield Row(number, {}, too_wide)
            # Files that were joined end to end repeat their header.
            elif row != header:
                cells = zip(columns, header, row, strict=False)
                yield Row(number, {column: cell for column, name, cell in cells if name or not is_blank(cell)})

    return Table(columns, body())


def _check_columns(columns: Sequence[str]) -> None:
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"It has {len(columns):,} columns; the limit is {MAX_COLUMNS:,}.")
    for name, count in Counter(columns).items():
        if count > 1:
            raise InputError(f"{count} columns are headed {name[:60]!r}. Give each its own name.")


def _csv_rows(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    number = 1
    try:
        for row in csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=strict):
            yield row
            number += 1
    except csv.Error as error:
        raise InputError(
            f"In row {number}, a cell that opens with a quotation mark does not end with one. "
            "Put the whole cell in quotation marks and double those inside it."
        ) from error


def _delimited(text: str, named: Mapping[str, str]) -> Table:
    # The header decides the separator, because questions are full of commas. A lone column has no separator.
    start = text[:_HEADER_CHARACTERS]
    headers = {
        separator: _find_header(list(islice(_csv_rows(start, separator, strict=False), HEADER_ROWS)), named)
        for separator in (_NO_SEPARATOR, ",", "\t", ";", "|")
    }
    separator = max(headers, key=lambda separator: headers[separator][0])
    too_wide = f"There are more cells than headings. Put quotation marks around text that holds {separator!r}."
    return _below_header(_csv_rows(text, separator, strict=True), headers[separator][1], too_wide)


def _read_csv(path: Path, named: Mapping[str, str]) -> Table:
    return _delimited(_text(path), named)


def _read_text(path: Path, named: Mapping[str, str]) -> Table:
    text = _text(path)
    first = next((line for line in _lines(text) if line.strip()), "")
    # Spreadsheets save tab-separated tables as .txt.
    if any(separator in first.strip() and header_score(first.split(separator), named) for separator in "\t,;|"):
        return _delimited(text, named)
    column = named.get("question") or "question"
    heading = first if header_score([first], named) else None
    rows = (Row(number, {column: line}) for number, line in enumerate(_lines(text), 1) if line != heading)
    return Table([column], rows, "line")


def _read_excel(path: Path, named: Mapping[str, str]) -> Table:
    import openpyxl

    def values(sheet: Any) -> Iterator[list[Any]]:
        sheet.reset_dimensions()  # Some programs record a wrong size, which would hide rows.
        return ([excel_value(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows())

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            headers = {sheet.title: _find_header(list(islice(values(sheet), HEADER_ROWS)), named) for sheet in sheets}
            titles = [title for title, (rank, _) in headers.items() if rank[0]] or [sheets[0].title]
            if len(titles) > 1:
                raise InputError(f"Sheets {', '.join(map(repr, titles))} each have questions. Save each as a file.")
            rows = list(values(book[titles[0]]))
    except (zipfile.BadZipFile, KeyError, IndexError, SyntaxError) as error:
        raise InputError(f"It is not a readable Excel workbook ({error}). Save it again, with no password.") from error
    if not rows:
        return Table([], [])
    index = headers[titles[0]][1]
    # A sheet's cells cannot slip into the wrong column, so a note beside the table is just another column.
    rows[index] += [None] * (max(map(len, rows)) - len(rows[index]))
    return _below_header(iter(rows), index, "")


def _read_parquet(path: Path, named: Mapping[str, str]) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            check_size(sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
            table = file.read()
    except pyarrow.ArrowException as error:
        raise InputError(f"It is not a readable Parquet file ({error}).") from error
    _check_columns(table.column_names)
    records = (record for batch in table.to_batches(10_000) for record in batch.to_pylist())
    return Table(table.column_names, (_record(number, record, "") for number, record in enumerate(records, 1)))


def _record(number: int, value: Any, question_column: str) -> Row:
    if isinstance(value, str):
        return Row(number, {question_column: value})
    if not isinstance(value, dict):
        return Row(number, {}, 'Expected an object, such as {"question": "..."}.')
    try:
        return Row(number, json_value(value))
    except InputError as error:
        return Row(number, {}, str(error))


def _json_problem(error: ValueError | RecursionError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"Invalid JSON at column {error.colno}: {error.msg}."
    if isinstance(error, RecursionError):
        return f"A value is nested more than {MAX_NESTING} levels deep."
    return "A number has too many digits."


def _json_lines(text: str, question_column: str) -> Iterator[Row]:
    for number, line in enumerate(_lines(text), 1):
        if line.strip():
            try:
                yield _record(number, parse_json(line.rstrip()), question_column)
            except (ValueError, RecursionError) as error:
                yield Row(number, {}, _json_problem(error))


def _json_records(document: Any, named: Mapping[str, str]) -> list[Any]:
    """The records of a list, of an object around one list, of an object of columns, or of one record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    asked = next((value for key, value in document.items() if header_score([key], named)), None)
    if isinstance(asked, str):
        return [document]
    nested = {key: value for key, value in document.items() if isinstance(value, list) and value}
    of_records = [value for value in nested.values() if isinstance(value[0], dict)]
    if len(of_records) > 1:
        raise InputError(f"It has several lists ({', '.join(map(repr, nested))}). Save each as a file.")
    if of_records:
        return of_records[0]
    if isinstance(asked, list):
        if any(len(value) != len(asked) for value in nested.values()):
            raise InputError(f"The lists {', '.join(map(repr, nested))} differ in length.")
        return [dict(zip(nested, row, strict=True)) for row in zip(*nested.values(), strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        if asked is not None:  # pandas' default: {column: {index: cell}}
            return [{column: cells.get(index) for column, cells in document.items()} for index in asked]
        has_ids = any(plain_name(key) == "id" for key in values[0])
        return [record if has_ids else {"id": key, **record} for key, record in document.items()]
    return [document]


def _read_json(path: Path, named: Mapping[str, str]) -> Table:
    # Both extensions are used for both layouts, so the content decides.
    text, question_column = _text(path), named.get("question") or "question"
    try:
        document = parse_json(text)
    except (ValueError, RecursionError) as error:
        first = next((line.strip() for line in _lines(text) if line.strip()), "")
        if path.suffix.lower() == ".json" and first and first[0] + first[-1] != "{}":
            raise InputError(f"Line {getattr(error, 'lineno', 1)}: {_json_problem(error)}") from error
        rows, unit = list(_json_lines(text, question_column)), "line"
    else:
        records = enumerate(_json_records(document, named), 1)
        rows, unit = [_record(number, record, question_column) for number, record in records], "record"
    columns = list(dict.fromkeys(column for row in rows for column in row.cells))
    _check_columns(columns)
    # With no readable row, the rows' own problems say more than a missing column would.
    return Table(columns or [question_column], rows, unit)


FORMATS: dict[str, Callable[[Path, Mapping[str, str]], Table]] = {
    ".csv": _read_csv,
    ".tsv": _read_csv,
    ".json": _read_json,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
    ".parquet": _read_parquet,
    ".xlsx": _read_excel,
    ".xlsm": _read_excel,
    ".txt": _read_text,
}
