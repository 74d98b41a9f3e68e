"""JSON documents and JSON lines."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from asktwice.errors import InputError
from asktwice.evals.datasets.cells import MAX_NESTING, parse_json
from asktwice.evals.datasets.columns import header_score, plain_name
from asktwice.evals.datasets.formats.table import (
    MAX_ROWS,
    Row,
    Table,
    check_columns,
    check_rows,
    count_filled,
    lines_of,
    record_row,
)
from asktwice.files import open_text

# With a limit, the columns are those of this many records, or of as many as the limit if that is more.
_RECORDS_FOR_COLUMNS = 10_000
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
# Up to the next bracket or comma. For speed, it steps over a record of a list at once.
_NEXT_MARK = re.compile(rf'\s*+(?:\{{(?:[^"{{}}]++|{_STRING})*+\}})?(?:[^"\[\]{{}},]++|{_STRING})*+(.?)', re.DOTALL)


def _json_problem(error: ValueError | RecursionError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"Invalid JSON at column {error.colno}: {error.msg}."
    if isinstance(error, RecursionError):
        return f"A value is nested more than {MAX_NESTING} levels deep."
    return "A number has too many digits."


def _json_lines(text: TextIO, question_column: str) -> Iterator[Row]:
    for number, line in enumerate(lines_of(text), 1):
        if line.strip():
            try:
                yield record_row(number, parse_json(line.rstrip()), question_column)
            except (ValueError, RecursionError) as error:
                yield Row(number, {}, _json_problem(error))


def _is_column(value: Any) -> bool:
    return isinstance(value, dict) and all(map(str.isdecimal, value))


def _json_records(document: Any, named: Mapping[str, str]) -> list[Any]:
    """The records of a list, of an object around one list, of an object of columns, or of one record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    asked = next((value for key, value in document.items() if header_score([key], named)), None)
    # A question that is named by a dotted path lies within an object of its own record.
    if isinstance(asked, str) or (asked is not None and "." in named.get("question", "") and not _is_column(asked)):
        return [document]
    nested = {key: value for key, value in document.items() if isinstance(value, list) and value}
    # Beside a list of questions, a list of objects is another column, such as their contexts.
    is_columns = isinstance(asked, list) and bool(asked) and isinstance(asked[0], str)
    of_records = [value for value in nested.values() if isinstance(value[0], dict) and not is_columns]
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


def _check_lengths(document: str) -> None:
    """Count the entries of each list and object without building them, which would take ten times the memory."""
    if document.count(",") < MAX_ROWS:
        return
    entries = [1]
    # The outermost bracket is left out, so that the document is not itself stepped over as a record.
    for found in _NEXT_MARK.finditer(document, next(place for place, mark in enumerate(document, 1) if mark.strip())):
        mark = found[1]
        if mark == ",":
            entries[-1] += 1
            check_rows(entries[-1])
        elif mark in ("[", "{"):
            entries.append(1)
        elif len(entries) > 1:
            entries.pop()


def _is_json(line: str) -> bool:
    try:
        parse_json(line)
    except (ValueError, RecursionError):
        return False
    return True


def _document_records(path: Path, text: TextIO, named: Mapping[str, str], limit: int | None) -> list[Any] | None:
    """None for JSON lines. Both extensions are used for both layouts, so the content decides."""
    top = list(islice(filter(None, map(str.strip, lines_of(text))), 2))
    if not top or (len(top) == 2 and _is_json(top[0])):
        return None
    may_be_lines = path.suffix.lower() != ".json" or top[0][0] + top[0][-1] == "{}"
    del top  # A document may be all on one line.
    whole = lines_of(text).read()
    if not limit:
        _check_lengths(whole)
    try:
        document = parse_json(whole)
    except (ValueError, RecursionError) as error:
        if may_be_lines:
            return None
        raise InputError(f"Line {getattr(error, 'lineno', 1)}: {_json_problem(error)}") from error
    return _json_records(document, named)


def read_json(path: Path, named: Mapping[str, str], limit: int | None) -> Table:
    text, question_column = open_text(path), named.get("question") or "question"
    records = _document_records(path, text, named, limit)
    if records is None:
        if not limit:
            check_rows(count_filled(lines_of(text)))
        rows, unit = _json_lines(text, question_column), "line"
    else:
        rows = (record_row(number, record, question_column) for number, record in enumerate(records, 1))
        unit = "record"
    first = list(islice(rows, limit and max(limit, _RECORDS_FOR_COLUMNS)))
    columns = list(dict.fromkeys(column for row in first for column in row.cells))
    check_columns(columns)
    # With no readable row, the rows' own problems say more than a missing column would.
    return Table(columns or [question_column], chain(first, rows), unit)
