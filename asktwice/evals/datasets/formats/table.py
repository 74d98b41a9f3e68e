"""What every format is read into, and the steps that formats share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TextIO

from asktwice.errors import InputError
from asktwice.evals.datasets.cells import is_blank, json_value, text_of
from asktwice.evals.datasets.columns import header_score

MAX_BYTES = 1_000_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1_000
HEADER_ROWS = 50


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


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It holds {size / 1e6:,.0f} MB; the limit is {MAX_BYTES / 1e6:,.0f} MB. Split the file.")


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"It has more than {MAX_ROWS:,} rows. Split the file, or use --limit.")


def count_filled(rows: Iterable[str]) -> int:
    """How many rows hold more than white space, counted no further than is needed to refuse them."""
    return sum(1 for _ in islice(filter(str.strip, rows), MAX_ROWS + 1))


def check_columns(columns: Sequence[str]) -> None:
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"It has {len(columns):,} columns; the limit is {MAX_COLUMNS:,}.")
    for name, count in Counter(columns).items():
        if count > 1:
            raise InputError(f"{count} columns are headed {name[:60]!r}. Give each its own name.")


def lines_of(text: TextIO) -> TextIO:
    text.seek(0)
    return text


def find_header(top: Sequence[Sequence[Any]], named: Mapping[str, str]) -> tuple[tuple[int, ...], int]:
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
    return (0, widths[index], -index, ranks[index][1] if ranks else 0), index


def below_header(rows: Iterator[Sequence[Any]], index: int, too_wide: str) -> Table:
    header = [text_of(cell) for cell in next(islice(rows, index, None), [])]
    columns = [name or f"column {place}" for place, name in enumerate(header, 1)]
    check_columns(columns)

    def body() -> Iterator[Row]:
        for number, row in enumerate(rows, index + 2):
            if not all(map(is_blank, row[len(header) :])):
                yield Row(number, {}, too_wide)
            # Files that were joined end to end repeat their header, and a table copied from a chat ends in a fence.
            elif row not in (header, ["```"]):
                cells = zip(columns, header, row, strict=False)
                yield Row(number, {column: cell for column, name, cell in cells if name or not is_blank(cell)})

    return Table(columns, body())


def record_row(number: int, value: Any, question_column: str) -> Row:
    if isinstance(value, str):
        return Row(number, {question_column: value})
    if not isinstance(value, dict):
        return Row(number, {}, 'Expected an object, such as {"question": "..."}.')
    try:
        return Row(number, json_value(value))
    except InputError as error:
        return Row(number, {}, str(error))
