"""Which option a reply picks. A reply that picks none, or several, is unreadable: never option A."""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

from asktwice.nodes.replies.answers import Unreadable, read_answer
from asktwice.state.answers import compare

_LEADING_LETTER = re.compile(
    r"(?:(?i:option|choice) )?(?:[(\[]([A-Za-z])[)\]]|([A-Za-z])$|([A-Z])(?:\)|[.:](?= )| -(?= )))"
)


def _key(text: str) -> str:
    return " ".join(text.casefold().split()).strip(".\"'")


def find_choice(answer: str, choices: Sequence[str]) -> str | None:
    """The option that a bare answer names, by its letter or its text."""
    letters = dict(zip(LETTERS, choices, strict=False))
    if answer in letters:  # Letters were asked for, so they win over an option whose text is a letter.
        return letters[answer]
    if spelled := _spelled(answer, choices):
        return spelled
    cited = {letter for letter in re.findall(r"\(([A-Z])\)", answer) if letter in letters}
    if len(cited) > 1 or re.search(r"(?i)\bnot \(", answer):
        return None
    if leading := _LEADING_LETTER.match(answer):
        picked = letters.get((leading[1] or leading[2] or leading[3]).upper())
        rest = answer[leading.end() :].strip(" .:-")
        return picked if not rest or _spelled(rest, choices) in (None, picked) else None
    if cited:
        return letters[cited.pop()]
    same = [choice for choice in choices if compare(answer, choice)]
    opening = [choice for choice in choices if re.match(rf"{re.escape(_key(choice))}[,;:]", _key(answer))]
    return next((found[0] for found in (same, opening) if len(found) == 1), None)


def _spelled(text: str, choices: Sequence[str]) -> str | None:
    found = [choice for choice in choices if choice == text] or [each for each in choices if _key(each) == _key(text)]
    return found[0] if len(found) == 1 else None


def read_choice(reply: str, choices: Sequence[str]) -> str:
    """The text of the option that a reply picks."""
    choice = (len(reply) > 1 and _spelled(reply, choices)) or find_choice(read_answer(reply), choices)
    choice = choice or find_choice(read_answer(reply, "Which?"), choices)
    if choice is None:
        raise Unreadable(f"That picks no single option. Reply with one letter from A to {LETTERS[len(choices) - 1]}.")
    return choice
