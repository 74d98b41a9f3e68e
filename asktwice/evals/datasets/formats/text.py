"""CSV, TSV and plain text."""

import csv
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from asktwice.errors import InputError
from asktwice.evals.datasets.columns import header_score
from asktwice.evals.datasets.formats.table import (
    HEADER_ROWS,
    Row,
    Table,
    below_header,
    file_text,
    find_header,
    lines_of,
)

_HEADER_CHARACTERS = 200_000
_NO_SEPARATOR = "\x1f"


def _csv_rows(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    number = 1
    try:
        for row in csv.reader(lines_of(text), delimiter=separator, skipinitialspace=True, strict=strict):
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
        separator: find_header(list(islice(_csv_rows(start, separator, strict=False), HEADER_ROWS)), named)
        for separator in (_NO_SEPARATOR, ",", "\t", ";", "|")
    }
    separator = max(headers, key=lambda separator: headers[separator][0])
    too_wide = f"There are more cells than headings. Put quotation marks around text that holds {separator!r}."
    return below_header(_csv_rows(text, separator, strict=True), headers[separator][1], too_wide)


def read_csv(path: Path, named: Mapping[str, str]) -> Table:
    return _delimited(file_text(path), named)


def read_text(path: Path, named: Mapping[str, str]) -> Table:
    text = file_text(path)
    first = next((line for line in lines_of(text) if line.strip()), "")
    # Spreadsheets save tab-separated tables as .txt.
    if any(separator in first.strip() and header_score(first.split(separator), named) for separator in "\t,;|"):
        return _delimited(text, named)
    column = named.get("question") or "question"
    heading = first if header_score([first], named) else None
    rows = (Row(number, {column: line}) for number, line in enumerate(lines_of(text), 1) if line != heading)
    return Table([column], rows, "line")
