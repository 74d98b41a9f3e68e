"""`asktwice export`."""

import sys
from contextlib import AbstractContextManager, nullcontext
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, TextIO

import typer

from asktwice.cli import options
from asktwice.errors import InputError, look_up
from asktwice.files import writing


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")],
    form: Annotated[
        str | None,
        typer.Option("--format", metavar="csv|jsonl", help="Default: jsonl if FILE ends in .jsonl, else csv."),
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Default: stdout.")] = None,
    regimes: Annotated[
        bool, typer.Option("--regimes", help="A row per regime, not per method. The default in a run with no method.")
    ] = False,
    probes: Annotated[bool, typer.Option("--probes", help="A row per regime and probe.")] = False,
    verbose: options.Verbose = False,
) -> None:
    """Write a row per question, model and method."""
    from asktwice.evals.export import FORMATS
    from asktwice.store import Store

    if regimes and probes:
        raise InputError("--regimes and --probes have different columns. Export one at a time.")
    suffix = out.suffix.lower().removeprefix(".") if out else ""
    if not form and suffix in ("json", "tsv", "xlsx", "xls", "parquet"):
        raise InputError(f"The formats are csv and jsonl, not {suffix}. Give the file one of those endings.")
    write = look_up(FORMATS, (form or ("jsonl" if suffix == "jsonl" else "csv")).lower(), "format")
    with Store(folder) as store:
        if out and out.resolve().parent == store.folder.resolve() and out.name.startswith(store.path.name):
            raise InputError(f"{out} holds the run itself. Export to another file.")
        kinds = {series.label.kind for series in store.series()}
        if probes and "probe" not in kinds:
            raise InputError(f"The run in {folder} has no probes. Add some with `asktwice run --probe`.")
        with _opened(out) as file:
            write(store, "probe" if probes else "method" if "method" in kinds and not regimes else "regime", file)


def _opened(out: Path | None) -> AbstractContextManager[TextIO]:
    """Both formats are UTF-8 with line ends of their own, whatever the platform's are."""
    if out is None:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        return nullcontext(sys.stdout)
    return writing(out)
