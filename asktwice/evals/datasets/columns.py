"""Which of a user's columns holds which field."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from asktwice.errors import InputError, look_up

# For each field: the names that can mean nothing else, then those taken only where none of the first is there.
_NAMES = {
    "question": ("question", "questions questiontext prompt query input problem q"),
    "id": ("id", "questionid qid uid uuid"),
    "answer": (
        "answer gold goldanswer goldenanswer groundtruth correctanswer rightanswer expectedanswer referenceanswer",
        "answers goldanswers goldenanswers answerkey correctoption expected expectedoutput reference target ideal",
    ),
    "aliases": ("aliases", "alias answeraliases alternativeanswers acceptedanswers"),
    "plan": ("plan", "dsl decomposition"),
    "choices": ("choices", "options answerchoices answeroptions"),
    "user_view": ("userview", ""),
}
FIELDS = {field: [set(names.split()) for names in tiers] for field, tiers in _NAMES.items()}
_KNOWN = {name for tiers in FIELDS.values() for names in tiers for name in names}
_OPTION = re.compile(r"(?:option|choice|opt|answer)?([a-z])|(?:option|choice|opt)(\d\d?)")


@dataclass(frozen=True)
class Layout:
    """The column of each field that the file has, and the columns that hold one option each, in order."""

    fields: dict[str, str]
    options: list[str]

    @cached_property
    def used(self) -> set[str]:
        return {*self.fields.values(), *self.options}


def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def header_score(cells: Sequence[str], named: Mapping[str, str]) -> int:
    """How many cells of a row are column names that we know; 0 unless the question's is among them."""
    names = {plain_name(cell) for cell in cells}
    questions = {plain_name(named["question"])} if "question" in named else set().union(*FIELDS["question"])
    return len(names & (_KNOWN | questions)) if names & questions else 0


def find_layout(found: Sequence[str], named: Mapping[str, str]) -> Layout:
    """Match fields to columns. `named` is the user's own choice, where an empty name means "no such column"."""
    fields = {}
    for field, name in named.items():
        look_up(FIELDS, field, "field")
        if name:
            matches = [name] if name in found else [c for c in found if plain_name(c) == plain_name(name)]
            if not matches:
                raise InputError(f"There is no column {name!r}. {_listing(found)}")
            fields[field] = _only(field, matches)
    free = [column for column in found if column not in fields.values()]
    for field, tiers in FIELDS.items():
        for names in tiers:
            matches = [column for column in free if plain_name(column) in names]
            if matches and field not in named and field not in fields:
                fields[field] = _only(field, matches)
    if "question" not in fields:
        raise InputError(
            f"There is no question column. {_listing(found)} "
            "Head it 'question', or name it with --column question=NAME."
        )
    free = [column for column in free if column not in fields.values()]
    options = [] if "choices" in fields or "choices" in named else _option_columns(free)
    # These names often hold something else, such as a topic. Beside options, a wrong guess cannot pass unnoticed.
    if (options or "choices" in fields) and "answer" not in fields and "answer" not in named:
        matches = [column for column in free if plain_name(column) in ("label", "correct", "key")]
        if matches:
            fields["answer"] = _only("answer", matches)
    return Layout(fields, options)


def _listing(found: Sequence[str]) -> str:
    names = ", ".join(repr(column[:60]) for column in found[:40])
    return f"Columns found: {names or 'none'}{', ...' if len(found) > 40 else ''}."


def _only(field: str, matches: list[str]) -> str:
    if len(matches) > 1:
        raise InputError(
            f"Columns {' and '.join(map(repr, matches))} could each be the {field}. Choose with --column {field}=NAME."
        )
    return matches[0]


def _option_columns(columns: Sequence[str]) -> list[str]:
    by_label = {}
    for column in columns:
        if match := _OPTION.fullmatch(plain_name(column)):
            by_label[(match[1] or match[2]).upper()] = column
    numbers = [str(number) for number in range(0 if "0" in by_label else 1, 100)]
    for labels in (list(ascii_uppercase), numbers):
        count = next((index for index, label in enumerate(labels) if label not in by_label), len(labels))
        if count >= 2:
            return [by_label[label] for label in labels[:count]]
    return []
