"""A gold answer and its aliases, however a cell holds them.

`["['a', 'b']"]` is how to write one answer that itself looks like a list.
"""

import re
from typing import Any

from asktwice.errors import InputError
from asktwice.evals.datasets.cells import is_blank, parse_literal, text_of
from asktwice.evals.datasets.columns import FIELDS, plain_name
from asktwice.evals.datasets.options import read_list

_ANSWER_KEYS = ("value", "text", "answer")
_ALIAS_KEYS = set().union(*FIELDS["aliases"])
_OBJECT = re.compile(rf"""['"](?:{"|".join(_ANSWER_KEYS)})['"]\s*:""", re.IGNORECASE)


def read_answers(value: Any, heading: str) -> list[str]:
    """The answers in a cell of the column `heading`: one value, a list, or an object such as TriviaQA's or SQuAD's."""
    name = plain_name(heading)
    if isinstance(value, str):
        text = value.strip()
        # Text such as "[1, 2]" is one answer, unless the heading promises several.
        if spells_several(text) or (text.startswith("[") and name.endswith("s")):
            value = parse_literal(text)
        if isinstance(value, str):
            return read_list(text, ("\n", "|")) if name.endswith("answers") else [text]
    return _flattened(value, heading)


def spells_several(text: str) -> bool:
    """Whether text looks like a list of quoted answers, or an answer's object, as JSON and pandas write them."""
    if text.startswith("["):
        return text.endswith("]") and ("'" in text or '"' in text)
    return text.startswith("{") and bool(_OBJECT.search(text))


def _flattened(value: Any, heading: str) -> list[str]:
    if isinstance(value, list):
        return [answer for entry in value for answer in _flattened(entry, heading)]
    if not isinstance(value, dict):
        return [] if is_blank(value) else [text_of(value)]
    parts = {plain_name(key): part for key, part in value.items()}
    answers = [parts[key] for key in _ANSWER_KEYS if key in parts]
    if value and len(answers) != 1:
        raise InputError(
            f"The answer is an object with the keys {', '.join(map(repr, value))[:200]}. "
            f"Name the right one with --column answer={heading}.KEY."
        )
    return _flattened([*answers, *(part for key, part in parts.items() if key in _ALIAS_KEYS)], heading)
