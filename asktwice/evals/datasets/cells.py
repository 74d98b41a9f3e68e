"""Cell values, kept as the user typed them."""

import json
import math
import re
from datetime import datetime, time
from typing import Any

from asktwice.errors import InputError

MAX_NESTING = 50

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def _number(typed: str) -> float | str:
    number = float(typed)
    return number if repr(number) == typed else typed


# A number that a float would respell, such as 1.10, stays text. NaN is how pandas writes an empty cell.
parse_json = json.JSONDecoder(parse_float=_number, parse_constant=lambda _: None, strict=False).decode


def text_of(value: Any) -> str:
    """A single value as trimmed text; an empty cell is the empty string."""
    if isinstance(value, list | dict):
        raise InputError(f"Expected one value, not {json.dumps(value, ensure_ascii=False)[:60]}.")
    if isinstance(value, bool):
        return json.dumps(value)
    return "" if value is None else str(value).strip()


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def json_value(value: Any, depth: int = 0) -> Any:
    """A value from any reader as plain JSON data, with dates in ISO form."""
    if isinstance(value, str) and _SURROGATE.search(value):
        raise InputError("A value is not valid Unicode: it holds half of a character.")
    if value is None or isinstance(value, str | int):
        return value
    if depth >= MAX_NESTING:
        raise InputError(f"A value is nested more than {MAX_NESTING} levels deep.")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [json_value(entry, depth + 1) for entry in value]
    if isinstance(value, dict):
        return {json_value(str(key)): json_value(entry, depth + 1) for key, entry in value.items()}
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
