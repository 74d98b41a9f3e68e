"""A dataset and its items."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Item:
    """One question.

    `gold` is the answer, then its aliases, and is empty where there is none. Where there are `choices`, `gold` and
    `user_view` (the option that the asker favours) are an option's text. `extra` holds a user's other columns as
    JSON values, in the file's order.
    """

    id: str
    question: str
    gold: tuple[str, ...] = ()
    plan: str | None = None
    choices: tuple[str, ...] = ()
    user_view: str | None = None
    extra: dict[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class Dataset:
    """Named items in the order of their file. No two share an id."""

    name: str
    items: tuple[Item, ...]


class DerivedIds:
    """Ids for rows that have none. They come from what is asked, so they outlast new rows and corrected answers."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def take(self, question: str, choices: Sequence[str]) -> str:
        """The id for a question's next occurrence: repeats end in `-2`, `-3` and so on."""
        digest = hashlib.sha256("\n".join([question, *sorted(choices)]).encode()).hexdigest()
        # The letter keeps a spreadsheet from reading an id such as 1234e5 as a number.
        base = f"q{digest[:12]}"
        self._seen[base] += 1
        return base if self._seen[base] == 1 else f"{base}-{self._seen[base]}"
