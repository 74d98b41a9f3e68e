"""CSV, TSV and plain text."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TextIO

from asktwice.errors import InputError
from asktwice.evals.datasets.columns import header_score
from asktwice.evals.datasets.formats.table import (
    HEADER_ROWS,
    MAX_BYTES,
    Row,
    Table,
    below_header,
    check_rows,
    count_filled,
    find_header,
    lines_of,
)
from asktwice.files import open_text

_HEADER_CHARACTERS = 200_000
_NO_SEPARATOR = "\x1f"


def _csv_rows(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    number = 1
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
            yield row
            number += 1
    except csv.Error as error:
        raise InputError(
            f"In row {number}, a cell that opens with a quotation mark does not end with one. "
            "Put the whole cell in quotation marks and double those inside it."
        ) from error


def _delimited(text: TextIO, named: Mapping[str, str], limit: int | None) -> Table:
    # The header decides the separator, because questions are full of commas. A lone column has no separator.
    start = lines_of(text).read(_HEADER_CHARACTERS)
    headers = {
        separator: find_header(list(islice(_csv_rows(io.StringIO(start), separator, strict=False), HEADER_ROWS)), named)
        for separator in (_NO_SEPARATOR, ",", "\t", ";", "|")
    }
    separator = max(headers, key=lambda separator: headers[separator][0])
    index = headers[separator][1]
    if not limit:
        body = islice(_csv_rows(lines_of(text), separator, strict=True), index + 1, None)
        check_rows(count_filled(map("".join, body)))
    too_wide = f"There are more cells than headings. Put quotation marks around text that holds {separator!r}."
    return below_header(_csv_rows(lines_of(text), separator, strict=True), index, too_wide)


def read_csv(path: Path, named: Mapping[str, str], limit: int | None) -> Table:
    return _delimited(open_text(path), named, limit)


def read_text(path: Path, named: Mapping[str, str], limit: int | None) -> Table:
    text = open_text(path)
    first = next((line for line in lines_of(text) if line.strip()), "")
    # Spreadsheets save tab-separated tables as .txt.
    if any(separator in first.strip() and header_score(first.split(separator), named) for separator in "\t,;|"):
        return _delimited(text, named, limit)
    column = named.get("question") or "question"
    heading = first if header_score([first], named) else None
    if not limit:
        check_rows(count_filled(line for line in lines_of(text) if line != heading))
    rows = (Row(number, {column: line}) for number, line in enumerate(lines_of(text), 1) if line != heading)
    return Table([column], rows, "line")
