"""`asktwice import-release`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def import_release(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A clone of the DBA authors' release.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to keep the run in.")],
) -> None:
    """Decide the abstention paper's recorded outputs again, with no model call."""
    from asktwice.evals import release

    done = release.import_release(folder, out)
    typer.echo(
        f"Imported {done.decisions:,} decisions (models: {len(done.models)}, datasets: {len(done.datasets)}, "
        f"methods: {len(done.methods)}). To see them, run: asktwice report {shlex.quote(str(out))}"
    )
