"""Files compressed with gzip, bzip2 or xz."""

import bz2
import gzip
import lzma
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from asktwice.errors import InputError
from asktwice.evals.datasets.formats import table

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile)


def inner_name(path: Path) -> Path:
    """The name of the file within, as `quiz.csv` for `quiz.csv.gz`."""
    return Path(path.stem if path.suffix.lower() in OPENERS else path.name)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary copy of what it holds."""
    if path.suffix.lower() not in OPENERS:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, inner_name(path))
        try:
            with OPENERS[path.suffix.lower()](path, "rb") as packed, copy.open("wb") as file:
                while chunk := packed.read(2**20):
                    if file.tell() + len(chunk) > table.MAX_BYTES:
                        raise InputError(f"It unpacks to more than {table.MAX_BYTES / 1e6:,.0f} MB. Split the file.")
                    file.write(chunk)
        except DAMAGE as error:
            raise InputError(f"The archive is damaged or incomplete ({error}).") from error
        yield copy
