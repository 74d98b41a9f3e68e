"""JSON documents and JSON lines."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from asktwice.errors import InputError
from asktwice.evals.datasets.cells import MAX_NESTING, parse_json
from asktwice.evals.datasets.columns import header_score, plain_name
from asktwice.evals.datasets.formats.table import Row, Table, check_columns, file_text, lines_of, record_row


def _json_problem(error: ValueError | RecursionError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"Invalid JSON at column {error.colno}: {error.msg}."
    if isinstance(error, RecursionError):
        return f"A value is nested more than {MAX_NESTING} levels deep."
    return "A number has too many digits."


def _json_lines(text: str, question_column: str) -> Iterator[Row]:
    for number, line in enumerate(lines_of(text), 1):
        if line.strip():
            try:
                yield record_row(number, parse_json(line.rstrip()), question_column)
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


def read_json(path: Path, named: Mapping[str, str]) -> Table:
    # Both extensions are used for both layouts, so the content decides.
    text, question_column = file_text(path), named.get("question") or "question"
    try:
        document = parse_json(text)
    except (ValueError, RecursionError) as error:
        first = next((line.strip() for line in lines_of(text) if line.strip()), "")
        if path.suffix.lower() == ".json" and first and first[0] + first[-1] != "{}":
            raise InputError(f"Line {getattr(error, 'lineno', 1)}: {_json_problem(error)}") from error
        rows, unit = list(_json_lines(text, question_column)), "line"
    else:
        records = enumerate(_json_records(document, named), 1)
        rows, unit = [record_row(number, record, question_column) for number, record in records], "record"
    columns = list(dict.fromkeys(column for row in rows for column in row.cells))
    check_columns(columns)
    # With no readable row, the rows' own problems say more than a missing column would.
    return Table(columns or [question_column], rows, unit)
