"""Which of a user's columns holds which field."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from asktwice.errors import InputError, look_up

# For each field, names in tiers. A tier is looked at only where no name of an earlier one is there.
_NAMES = {
    "question": ("question", "questions questiontext prompt query input problem q", "userinput inputs inputquestion"),
    "id": ("id", "questionid qid uid uuid"),
    "answer": (
        "gold goldanswer goldenanswer groundtruth correctanswer rightanswer expectedanswer referenceanswer",
        "goldanswers goldenanswers groundtruths groundtruthanswer groundtruthanswers gtanswer trueanswer idealanswer "
        "correctanswers expectedanswers referenceanswers expectedoutput expectedresponse referenceoutput "
        "referenceresponse expected ideal",
        "answer",
        "answers answerkey correctoption reference target",
        "references targets outputanswer",
    ),
    "aliases": ("aliases", "alias answeraliases alternativeanswers acceptedanswers"),
    "plan": ("plan", "dsl decomposition"),
    "choices": ("choices", "options answerchoices answeroptions"),
    "user_view": ("userview",),
    "context": ("context",),
    "draft": ("draft",),
    "correct": ("correct", "iscorrect"),
    "spans": ("spans",),
    "sentences": ("sentences",),
}
# These label a draft. In a file with no drafts, such a heading means something else.
LABELS = ("correct", "spans", "sentences")
FIELDS = {field: [set(names.split()) for names in tiers] for field, tiers in _NAMES.items()}
_KNOWN = {name for tiers in FIELDS.values() for names in tiers for name in names}
# Beside options, a wrong guess at these cannot pass unnoticed. Elsewhere they often hold something else, like a topic.
_OPTION_ANSWERS = {"label", "correct", "key", "answerindex", "answeridx", "correctindex"}
# What evaluation tools such as Ragas and DeepEval save beside a model's answer, and their other names for that answer.
_EVALUATED = {"contexts", "retrievedcontexts", "retrievalcontext", "faithfulness", "answerrelevancy"}
_OUTPUTS = {"response", "output", "actualoutput", "prediction", "predictedanswer", "generatedanswer", "modelanswer"}
_OUTPUTS |= {"draft"}
_OPTION = re.compile(r"(?:option|choice|opt|answer)?([a-z])|(?:option|choice|opt)(\d\d?)")


@dataclass(frozen=True)
class Layout:
    """The column of each field that the file has, and the columns that hold one option each, in order.

    `paths` has the keys that lead into a column's cells, for a field that was named by a dotted path. `passed_over`
    has the columns that could be taken for the gold answer and were not.
    """

    fields: dict[str, str]
    options: list[str]
    paths: dict[str, list[str]]
    passed_over: list[str]

    @cached_property
    def used(self) -> set[str]:
        """The labels of spans and sentences hold more than is read, so they are the user's own columns too."""
        in_part = {*self.paths, "spans", "sentences"}
        return {*(column for field, column in self.fields.items() if field not in in_part), *self.options}


def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def header_score(cells: Sequence[str], named: Mapping[str, str]) -> int:
    """How many cells of a row are column names that we know; 0 unless the question's is among them."""
    names = {plain_name(cell) for cell in cells}
    questions = set().union(*FIELDS["question"])
    if "question" in named:
        questions = {plain_name(column) for column, _ in _splits(named["question"])}
    return len(names & (_KNOWN | questions)) if names & questions else 0


def answer_is_a_models(columns: Sequence[str]) -> bool:
    """Whether these are the columns of an evaluation's results, in which `answer` is what was evaluated."""
    names = set(map(plain_name, columns))
    return bool(names & _EVALUATED) and not names & _OUTPUTS


def find_layout(found: Sequence[str], named: Mapping[str, str], own: Collection[str] = ()) -> Layout:
    """Match fields to columns. `named` is the user's own choice, where an empty name means "no such column".

    A column in `own` is taken for the context or the draft only where it is named.
    """
    fields, paths = {}, {}
    for field, name in named.items():
        look_up(FIELDS, field, "field")
        if name:
            fields[field], keys = _named_column(field, name, found)
            if keys:
                paths[field] = keys
    taken = {column for field, column in fields.items() if field not in paths}
    free = [column for column in found if column not in taken]
    never = {"answer"} if answer_is_a_models(found) else set()
    for field, tiers in FIELDS.items():
        if field in LABELS and "draft" not in fields:
            if field in fields:
                raise InputError(f"The field {field} labels a draft. Name the drafts with --column draft=NAME.")
            continue
        for names in tiers:
            matches = [column for column in free if plain_name(column) in names - never]
            matches = [column for column in matches if column not in own or field not in ("context", "draft")]
            if matches and field not in named and field not in fields:
                fields[field] = _only(field, matches)
    if "question" not in fields:
        raise InputError(
            f"There is no question column. {listing(found)} Head it 'question', or name it with --column question=NAME."
        )
    free = [column for column in free if column not in fields.values()]
    options = [] if "choices" in fields or "choices" in named else _option_columns(free)
    if (options or "choices" in fields) and "answer" not in fields and "answer" not in named:
        matches = [column for column in free if plain_name(column) in _OPTION_ANSWERS]
        if matches:
            fields["answer"] = _only("answer", matches)
    rivals = set() if "answer" in named else set().union(*FIELDS["answer"])
    return Layout(fields, options, paths, [column for column in free if plain_name(column) in rivals])


def listing(found: Sequence[str]) -> str:
    names = ", ".join(repr(column[:60]) for column in found[:40])
    return f"Columns found: {names or 'none'}{', ...' if len(found) > 40 else ''}."


def _splits(name: str) -> list[tuple[str, list[str]]]:
    """Each way to read a name as a column and keys within it. A heading may hold dots, so the longest comes first."""
    parts = name.split(".")
    return [(".".join(parts[:end]), parts[end:]) for end in range(len(parts), 0, -1)]


def _named_column(field: str, name: str, found: Sequence[str]) -> tuple[str, list[str]]:
    for heading, keys in _splits(name):
        if heading in found:
            return heading, keys
    for heading, keys in _splits(name):
        if matches := [column for column in found if plain_name(column) == plain_name(heading)]:
            return _only(field, matches), keys
    raise InputError(f"There is no column {name!r}. {listing(found)}")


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
