"""Files of any supported format as numbered rows of named cells.

- A CSV file may be separated by commas, semicolons, tabs or `|`. A title above its header is passed over.
- A workbook gives the visible sheet that has a question column. A formula gives its saved result, or else its text.
- JSON is objects or strings, in a list or one on each line; an object around one list; or pandas' default layout.
"""

from collections.abc import Callable, Mapping
from pathlib import Path

from asktwice.errors import look_up
from asktwice.evals.datasets.formats.excel import read_excel
from asktwice.evals.datasets.formats.json_files import read_json
from asktwice.evals.datasets.formats.packed import inner_name, unpacked
from asktwice.evals.datasets.formats.parquet import read_parquet
from asktwice.evals.datasets.formats.table import MAX_ROWS, Table, check_size
from asktwice.evals.datasets.formats.text import read_csv, read_text

FORMATS: dict[str, Callable[[Path, Mapping[str, str], int | None], Table]] = {
    ".csv": read_csv,
    ".tsv": read_csv,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".parquet": read_parquet,
    ".xlsx": read_excel,
    ".xlsm": read_excel,
    ".txt": read_text,
}


def read_table(path: Path, named: Mapping[str, str], limit: int | None = None) -> Table:
    """Open a file by its extension. `named` holds the user's column names, which help to find the header.

    Unless only the first `limit` rows are wanted, each reader counts the rows before it builds any.
    """
    read = look_up(FORMATS, inner_name(path).suffix.lower() or ".txt", "file type")
    check_size(path.stat().st_size)
    with unpacked(path) as file:
        return read(file, named, limit if limit and limit <= MAX_ROWS else None)
