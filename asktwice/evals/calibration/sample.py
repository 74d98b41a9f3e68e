"""Labelled doubts: all that calibration sees of a run."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from asktwice.evals.datasets import Item
from asktwice.evals.metrics.intervals import Flags, Floats
from asktwice.matching.text import fold

# The doubt of a draft that declines. It is above every limit, since no policy releases such a draft.
DECLINED = math.inf


@dataclass(frozen=True)
class Sample:
    """For each distinct question, a method's own doubt and whether the draft was wrong."""

    doubt: Floats
    wrong: Flags

    @classmethod
    def of(cls, rows: Iterable[tuple[Hashable, float, bool]]) -> "Sample":
        """From (question, doubt, wrong). A question asked twice is one sample, so only its first row is kept."""
        first: dict[Hashable, tuple[float, bool]] = {}
        for question, doubt, wrong in rows:
            first.setdefault(question, (doubt, wrong))
        table = np.array(list(first.values()), dtype=float).reshape(-1, 2)
        return cls(table[:, 0], table[:, 1] == 1)

    def __len__(self) -> int:
        return len(self.doubt)

    def take(self, places: NDArray[np.intp] | Flags) -> "Sample":
        return Sample(self.doubt[places], self.wrong[places])

    def under(self, limit: float) -> tuple[int, int]:
        """How many questions a limit on doubt answers, and how many of those are wrong."""
        answered = self.doubt <= limit
        return int(answered.sum()), int(self.wrong[answered].sum())


def identity(item: Item) -> Hashable:
    """The same for two copies of a question, whatever their ids, letter case, spacing or order of options."""
    return " ".join(fold(item.question).rstrip("? ").split()), frozenset(item.choices)
