"""A context, however a cell holds it."""

import re
from contextlib import suppress
from typing import Any

from asktwice.errors import InputError
from asktwice.evals.datasets.cells import is_blank, json_value, parse_json, parse_literal

_PYTHON_LITERAL = re.compile(r"""[\[{\s]+['"]""")


def read_context_cell(value: Any) -> list[Any] | None:
    """The sources in a cell. An empty cell is a question from memory, and `[]` a search that found nothing."""
    if is_blank(value):
        return None
    if isinstance(value, str):
        value = _spelled(value.strip())
    return value if isinstance(value, list) else [value]


def _spelled(text: str) -> Any:
    """The list or object that text spells, in JSON or as pandas writes one. "[1] Smith says" stays text."""
    if text[0] not in "[{":
        return text
    with suppress(ValueError, RecursionError, InputError):
        return json_value(parse_json(text))
    with suppress(InputError):
        return parse_literal(text) if _PYTHON_LITERAL.match(text) else text
    return text
