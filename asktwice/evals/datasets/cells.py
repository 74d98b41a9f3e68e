"""Cell values, kept as the user typed them."""

import json
import math
import re
from datetime import date, datetime, time
from typing import Any

from asktwice.errors import InputError

MAX_NESTING = 50

_NUMBER_FORMAT = re.compile(r"(?P<group>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<percent>%?)")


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
    if value is None or isinstance(value, str | int):
        return value
    if depth >= MAX_NESTING:
        raise InputError(f"A value is nested more than {MAX_NESTING} levels deep.")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [json_value(entry, depth + 1) for entry in value]
    if isinstance(value, dict):
        return {str(key): json_value(entry, depth + 1) for key, entry in value.items()}
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)


def excel_value(value: Any, number_format: str | None) -> Any:
    """An Excel cell as its sheet shows it. Excel stores 007, 1.10 and 50% as a number and a format."""
    pattern = (number_format or "").split(";")[0].lower()
    if isinstance(value, bool):
        return value
    if isinstance(value, date) and "m" in pattern and "h" not in pattern:
        # Excel fills in the part of a date that was not typed.
        if "d" not in pattern and "y" in pattern:
            return f"{value:%Y-%m}"
        if "d" in pattern and "y" not in pattern:
            return f"{value.day} {value:%B}"
    if not isinstance(value, int | float):
        return json_value(value)
    if match := _NUMBER_FORMAT.fullmatch(pattern):
        decimals = len(match["decimals"] or "")
        width = len(match["whole"]) + (decimals + 1 if decimals else 0)
        shown = f"{value:0{width}{',' if match['group'] else ''}.{decimals}{match['percent'] or 'f'}}"
        return value if shown == str(value) else shown
    # Excel keeps 15 digits; any beyond are the noise of binary arithmetic.
    return float(f"{value:.15g}") if isinstance(value, float) else value
