"""Each model's methods side by side, and the one to switch on. People deploy one model, so nothing here is pooled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from asktwice.evals.report.limits import Limit, decided_at
from asktwice.evals.report.run import REDECIDED, Run
from asktwice.evals.report.tally import Tally
from asktwice.graphs.fingerprint import conditions
from asktwice.graphs.methods import method_named
from asktwice.nodes.decision_rules import AUTO

# A method that was scored on less of a model's questions than this cannot be held against the others.
WHOLE = 0.9
# A cheaper method is worth naming if its balance is this near to the best.
NEAR = 0.05
_PLACE = ["dataset", "id"]


@dataclass(frozen=True, eq=False)
class Option:
    """One method on one model. `own_rows` are as the method decided, and `rows` as at its `limit`, if it has one."""

    model: str
    method: str
    redecided: bool
    settings: dict[str, Any]
    own_rows: pd.DataFrame
    rows: pd.DataFrame
    limit: Limit | None = None
    warning: str = ""

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.rows)

    @cached_property
    def own_tally(self) -> Tally:
        return self.tally if self.rows is self.own_rows else Tally.of(self.own_rows)

    @property
    def name(self) -> str:
        return self.method + REDECIDED * self.redecided

    @property
    def basis(self) -> str | None:
        return self.limit and self.limit.basis

    @property
    def is_imported(self) -> bool:
        return self.settings.get("source") == "release"


@dataclass(frozen=True)
class Choice:
    """A model's options, the best first, and how many questions the run is to put to it."""

    model: str
    options: list[Option]
    questions: int
    pick: Option | None

    @property
    def focus(self) -> Option:
        """With no pick, the best of those that ran."""
        return self.pick or next(each for each in self.options if not each.redecided)

    @property
    def rivals(self) -> list[Option]:
        return [option for option in self.options if option is not self.pick and not option.warning]

    def runner_up(self) -> Option | None:
        """With a target, the method that answers most. Without one, the cheapest whose balance is near the pick's."""
        if not (pick := self.pick):
            return None
        if pick.limit:
            wider = [each for each in self.rivals if each.basis == pick.basis and _answers(each) > _answers(pick)]
            return max(wider, key=_answers, default=None)
        priced, least = _is_priced(self.options), (pick.tally.balance or 0) - NEAR
        near = [each for each in self.rivals if (each.tally.balance or -1) >= max(least, 0)]
        cheapest = min([pick, *near], key=lambda each: _price(each, priced))
        return None if cheapest is pick else cheapest


class Compared(Run):
    """A run with its methods compared, model by model."""

    @cached_property
    def choices(self) -> list[Choice]:
        rows = pd.concat([self.decisions.assign(ran=True), self.redecided.assign(ran=False)], ignore_index=True)
        rows = rows.assign(stored=rows["method"], method=self._names(rows))
        return [self._choice(str(model), own) for model, own in rows.groupby("model", sort=False)]

    @cached_property
    def partial(self) -> set[str]:
        """The methods that were scored on only part of some model's questions."""
        return {option.method for choice in self.choices for option in choice.options if option.warning}

    def flagged(self, method: str) -> str:
        """A method's name in a plot."""
        return method + " (partial)" * (method in self.partial)

    def _names(self, rows: pd.DataFrame) -> "pd.Series[str]":
        """The methods that a logging gate chose got different turns, so they are one option and no rivals."""
        chose = rows["dataset"].isin([each.label.dataset for each in self.store.series() if each.settings.get(AUTO)])
        labelled = chose & rows["correct"].notna()
        is_mixed = rows["method"][labelled if labelled.any() else chose].nunique() > 1
        return rows["method"].mask(chose, AUTO) if is_mixed else rows["method"]

    def _choice(self, model: str, rows: pd.DataFrame) -> Choice:
        is_scored = (rows["status"] != "error") & (rows["correct"].notna() | ~rows["has_gold"])
        scored = len(rows[is_scored].drop_duplicates(_PLACE))
        options = [
            replace(each, warning=f"scored on only {each.tally.n:,} of {scored:,} questions")
            if each.tally.n < WHOLE * scored
            else each
            for each in self._options(model, rows)
        ]
        priced = _is_priced(options)
        has_target = any(each.limit for each in options)

        def rank(option: Option) -> tuple[object, ...]:
            lacking, price, balance = (
                -option.tally.n * bool(option.warning),
                _price(option, priced),
                option.tally.balance,
            )
            if not has_target:
                return bool(option.warning), lacking, balance is None, -(balance or 0), price, option.redecided
            shares = (-option.limit.tested, -option.limit.observed) if option.limit else ()
            return bool(option.warning), lacking, option.basis != "tested", option.basis is None, price, shares

        best, *_ = options = sorted(options, key=rank)
        is_fit = best.basis is not None if has_target else (best.tally.balance or 0) > 0
        sizes = {each.label.dataset: each.questions for each in self.store.series() if each.label.model == model}
        asked = rows.groupby("dataset")["id"].nunique().to_dict()
        questions = sum(max(size, asked.get(dataset, 0)) for dataset, size in sizes.items())
        return Choice(model, options, questions, best if is_fit else None)

    def _options(self, model: str, rows: pd.DataFrame) -> Iterator[Option]:
        series = [each for each in self.store.series() if each.label.model == model and each.label.kind == "method"]
        stored = {(each.label.dataset, each.label.name): each.settings for each in series}
        for method, own in rows.groupby("method", sort=False):
            ran = own[own["ran"]]
            if len(ran):
                settings = stored[ran["dataset"].iloc[-1], ran["stored"].iloc[-1]]
            else:  # It was decided under its own rule, whatever threshold or policy its source had.
                known = method_named(str(method).partition("@")[0])
                last = own["dataset"].iloc[-1], own["variant"].iloc[-1]
                source = next(
                    each.settings
                    for each in series
                    if (each.label.dataset, each.label.variant) == last
                    and {*known.checks} <= {*method_named(each.label.base).checks}
                )
                settings = conditions(source, known) | {"source": source.get("source")}
            option = Option(model, str(method), ran.empty, settings, own, own)
            if self.max_error is not None and (sample := self.samples.get((model, option.method))):
                limit = Limit.of(sample, self.max_error)
                strict = own if limit.doubt is None else decided_at(self._fair_only(model, own), limit.doubt)
                option = replace(option, limit=limit, rows=strict)
            yield option

    def _fair_only(self, model: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Without the labels that no bound may rest on."""
        if model not in self.fair:
            return rows
        counts = pd.MultiIndex.from_frame(rows[_PLACE]).isin(list(self.fair[model].places))
        return rows.assign(correct=rows["correct"].where(counts))


def _is_priced(options: list[Option]) -> bool:
    return all(each.tally.cost is not None for each in options if each.tally.n)


def _price(option: Option, priced: bool) -> tuple[float, float]:
    return (option.tally.cost or 0) * priced, option.tally.calls or 0


def _answers(option: Option) -> float:
    return option.tally.coverage or 0
