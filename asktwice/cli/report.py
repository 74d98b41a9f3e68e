"""`asktwice report`."""

import json
from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON in place of the tables.")] = False,
) -> None:
    """Show a run's figures, and write them with its questions to DIR/report.html."""
    from asktwice.evals.store import Store

    with Store(folder) as store:
        from asktwice.evals.report import Report

        found = Report(store)
        if as_json:
            typer.echo(json.dumps(found.figures(), indent=2, allow_nan=False))
        else:
            found.print()
        typer.echo(f"Wrote {found.write_page()}", err=True)
