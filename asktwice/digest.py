"""Short digests that tell whether something has changed."""

import hashlib
import inspect
import json
import re
from contextlib import suppress


def digest(value: object) -> str:
    """Of JSON data. Any other object counts as its type, since its repr may hold an address."""
    text = json.dumps(value, sort_keys=True, skipkeys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def digest_of_code(function: object, depth: int = 3) -> str:
    """Of a function's source, the constants that it names, and the functions of its own module that it calls."""
    parts: list[object] = [getattr(function, "__qualname__", type(function).__qualname__)]
    with suppress(OSError, TypeError):
        parts.append(inspect.getsource(function if inspect.isroutine(function) else type(function)))
    if inspect.isfunction(function):
        with suppress(ValueError):  # A variable of the enclosing function that has no value yet.
            named = inspect.getclosurevars(function)
            parts.append(function.__defaults__)
            for name, value in sorted({**named.globals, **named.nonlocals}.items()):
                if inspect.isfunction(value) and value.__module__ == function.__module__ and depth:
                    parts.append(digest_of_code(value, depth - 1))
                elif name.isupper() or isinstance(value, str | int | float | tuple | frozenset | re.Pattern):
                    parts.append(value)
    return digest(parts)


def _plain(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    return value.pattern if isinstance(value, re.Pattern) else type(value).__qualname__
