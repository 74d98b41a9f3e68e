"""`asktwice import-release`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from asktwice.cli import options


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A clone of the DBA authors' release.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to keep the run in.")],
    verbose: options.Verbose = False,
) -> None:
    """Decide the abstention paper's recorded outputs again, with no model call."""
    from asktwice.cli.terminal import printable
    from asktwice.evals.release import import_release

    done = import_release(folder, out)
    sizes = f"models: {len(done.models)}, datasets: {len(done.datasets)}, methods: {len(done.methods)}"
    print(printable(f"Imported {done.decisions:,} decisions ({sizes}).\nNext: asktwice report {shlex.quote(str(out))}"))
