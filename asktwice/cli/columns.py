"""The flags that say how to read a file of questions."""

from typing import Annotated

from typer import Option

from asktwice.errors import InputError

Column = Annotated[
    list[str] | None,
    Option(metavar="FIELD=NAME", help="Your name for a column, as in question=Prompt or answer=gold.text. Repeatable."),
]
AnswerIndex = Annotated[
    str | None,
    Option(metavar="0|1|text", help="A number as a multiple-choice answer counts from 0 or 1, or is an option's text."),
]


def read_columns(pairs: list[str] | None) -> dict[str, str] | None:
    if not pairs:
        return None
    if bad := next((pair for pair in pairs if "=" not in pair), None):
        raise InputError(f"--column takes FIELD=NAME, as in question=Prompt, not {bad!r}.")
    return {field.strip().lower(): name for field, _, name in (pair.partition("=") for pair in pairs)}
