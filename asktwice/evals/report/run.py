"""A run as the sections of a report see it."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from asktwice.evals.metrics import Figures, abstention_figures, by_group, regime_figures
from asktwice.evals.store import Row, Store

CELL = ("model", "dataset")
_NUMBERS = ("doubt", "correct", "consistent", "cost")


@dataclass(frozen=True)
class Run:
    """Frames and figures that several sections share, each computed once from an open store."""

    store: Store

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Every result. Flags that may be unknown are 1, 0 or NaN."""
        frame = pd.DataFrame(self.store.rows(), columns=Row._fields)
        return frame.astype({**dict.fromkeys(_NUMBERS, float), "has_gold": bool})

    @cached_property
    def decisions(self) -> pd.DataFrame:
        return self.rows[self.rows["kind"] == "method"].rename(columns={"name": "method"})

    @cached_property
    def traces(self) -> pd.DataFrame:
        """The regimes' results, each beside the grade of Direct on its question."""
        question = [*CELL, "id"]
        drafts = self.rows[(self.rows["kind"] == "method") | (self.rows["name"] == "direct")]
        direct = drafts.groupby(question)["correct"].first().rename("direct_correct")
        traces = self.rows[self.rows["kind"] == "regime"].rename(columns={"name": "regime"})
        return traces.join(direct, on=question)

    @cached_property
    def abstention(self) -> list[Figures]:
        return by_group(self.decisions, (*CELL, "method"), abstention_figures)

    @cached_property
    def regimes(self) -> list[Figures]:
        return by_group(self.traces, (*CELL, "regime"), regime_figures)

    @cached_property
    def pending(self) -> int:
        """The results that were asked for and are not there yet."""
        return sum(series.questions for series in self.store.series()) - len(self.rows)


def distinct(figures: list[Figures], key: str) -> list[str]:
    """The values of a key, in the order of the run."""
    return list(dict.fromkeys(row[key] for row in figures))


def where(figures: list[Figures], **wanted: str) -> list[Figures]:
    return [row for row in figures if all(row[key] == value for key, value in wanted.items())]
