"""`asktwice forget`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from asktwice.cli import options
from asktwice.errors import InputError


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a decision log.")],
    ids: Annotated[list[str] | None, typer.Option("--id", metavar="ID", help="A turn to delete. Repeatable.")] = None,
    older_than: Annotated[float | None, typer.Option(metavar="DAYS", help="Delete all that is older.")] = None,
    verbose: options.Verbose = False,
) -> None:
    """Delete turns from a decision log, and their text from its file."""
    from asktwice.store.log import forget

    if not ids and older_than is None:
        raise InputError("Say what to delete, with --id ID or --older-than DAYS.")
    if older_than is not None and not 0 <= older_than <= 36_500:
        raise InputError(f"--older-than is a number of days from 0 to 36,500, not {older_than:g}.")
    before = None if older_than is None else datetime.now(UTC) - timedelta(days=older_than)
    gone = forget(folder, ids=[each.strip() for each in ids or ()], before=before)
    print(f"Deleted {gone:,} {'entry' if gone == 1 else 'entries'}.")
