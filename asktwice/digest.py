"""Short digests that tell whether something has changed."""

import functools
import hashlib
import inspect
import json
import re
from contextlib import suppress
from types import CodeType, FunctionType

_CONSTANT = (str, int, float, tuple, frozenset, re.Pattern)


def digest(value: object) -> str:
    """Of JSON data. Any other object counts as its type, since its repr may hold an address."""
    text = json.dumps(value, sort_keys=True, skipkeys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def digest_of_code(function: object, depth: int = 3) -> str:
    """Of a function's source, the constants that it names, and the functions of its own module that it calls."""
    if isinstance(function, functools.partial):
        return digest([digest_of_code(function.func, depth), function.args, function.keywords])
    parts: list[object] = [getattr(function, "__qualname__", type(function).__qualname__)]
    if not inspect.isroutine(function) or inspect.ismethod(function):
        held = getattr(getattr(function, "__self__", function), "__dict__", {})
        parts.append({name: value for name, value in held.items() if isinstance(value, _CONSTANT)})
        function = getattr(function, "__func__", type(function).__call__)
    if callable(function) and inspect.isfunction(function := inspect.unwrap(function)):
        parts += [_source(function.__code__), function.__defaults__, function.__kwdefaults__]
        for name, value in sorted(_named_by(function).items()):
            if inspect.isroutine(value) and getattr(value, "__module__", None) == function.__module__ and depth:
                parts.append(digest_of_code(value, depth - 1))
            elif name.isupper() or isinstance(value, _CONSTANT):
                with suppress(TypeError, ValueError):  # A table whose keys cannot be sorted, or that holds itself.
                    parts.append(digest(value))
    return digest(parts)


@functools.cache
def _source(code: CodeType) -> object:
    """Kept, since the file may be edited while this code still runs. What was typed at a prompt has no source."""
    try:
        return inspect.getsource(code)
    except OSError:
        return [[each.co_code.hex(), each.co_names, each.co_consts] for each in _nested(code)]


def _nested(code: CodeType) -> list[CodeType]:
    """With its comprehensions and inner functions."""
    return [code, *(each for inner in code.co_consts if isinstance(inner, CodeType) for each in _nested(inner))]


def _named_by(function: FunctionType) -> dict[str, object]:
    names = {name for code in _nested(function.__code__) for name in code.co_names}
    named = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # A variable of the enclosing function that has no value yet.
            named[name] = cell.cell_contents
    return named


def _plain(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    return value.pattern if isinstance(value, re.Pattern) else type(value).__qualname__
