"""`compare`: every chosen figure for every pair of rows, corrected together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from asktwice.errors import InputError, look_up
from asktwice.evals.comparison.measures import DEFAULTS, MEASURES
from asktwice.evals.comparison.paired import holm
from asktwice.evals.comparison.sides import Side, choose_pairs, read_sides
from asktwice.evals.comparison.table import as_table
from asktwice.evals.metrics.figures import Figures, defined
from asktwice.evals.report.publish import table_text

VERSION = 1
MAX_TESTS = 10_000

Names = str | Sequence[str]


@dataclass(frozen=True)
class Comparison:
    """`rows` has a line for each pair and figure. A `difference` is B's value less A's.

    A line has the rows `a` and `b`, each one's run, model and grader, the `datasets`, the `metric`, the `n` common
    questions, `value_a`, `value_b`, `difference`, `difference_ci`, `p_value` and Holm's `p_adjusted`.
    """

    rows: list[Figures]

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    def figures(self) -> dict[str, Any]:
        """What `asktwice compare --json` prints."""
        return {"version": VERSION, "confidence": 0.95, "correction": "holm", "comparisons": self.rows}

    def table(self, form: str = "latex") -> str:
        """As `latex` or `csv`, with its title and legend."""
        return table_text(as_table(self.rows), form)


def compare(
    folder: str | Path,
    other: str | Path | None = None,
    *,
    metrics: Names = (),
    baseline: str | None = None,
    only: Names = (),
    models: Names = (),
    datasets: Names = (),
) -> Comparison:
    """Compare the rows of a run with each other, or with those of `other`, on the questions that both have.

    Args:
        metrics: Names of figures. By default F1, AUROC, the error among answers and coverage, if methods were run.
        baseline: A row of `folder`, such as "dba-a", that is one side of every pair.
        only: The rows that take part, besides the baseline. `models` and `datasets` narrow them too.
    """
    metrics, only, models, datasets = (
        [each] if isinstance(each, str) else [*dict.fromkeys(each)] for each in (metrics, only, models, datasets)
    )
    for name in metrics:
        look_up(MEASURES, name, "metric")
    runs = [read_sides(each) for each in (folder, other) if each is not None]
    everyone = [side for sides in runs for side in sides]
    if not all(runs):
        raise InputError(f"{other if runs[0] else folder} has no results to compare.")
    for kind, wanted, found in (
        ("row", [baseline] if baseline is not None else [], [side.name for side in runs[0]]),
        ("row", only, [side.name for side in everyone]),
        ("model", models, [side.model for side in everyone]),
        ("dataset", datasets, [name for side in everyone for name in side.rows["dataset"].unique()]),
    ):
        for name in wanted:
            look_up(dict.fromkeys(found), name, kind)

    def narrowed(sides: list[Side]) -> Iterator[Side]:
        for side in sides:
            if (not only or side.name in (*only, baseline)) and (not models or side.model in models):
                rows = side.rows[side.rows["dataset"].isin(datasets)] if datasets else side.rows
                yield replace(side, rows=rows[~rows.index.duplicated()])

    runs, tried = [list(narrowed(sides)) for sides in runs], 0
    for names in [metrics] if metrics else DEFAULTS:
        tests = []
        for name in names:
            of_kind = [[side for side in sides if side.kind == MEASURES[name].kind] for sides in runs]
            tests += [(name, a, b) for a, b in choose_pairs(of_kind, baseline, only)]
        if len(tests) > MAX_TESTS:
            raise InputError(f"That is {len(tests):,} tests, and the limit is {MAX_TESTS:,}. Name a --baseline.")
        tried += len(tests)
        order = {pair: at for at, pair in enumerate(dict.fromkeys(test[1:] for test in tests))}
        if rows := [row for test in sorted(tests, key=lambda test: order[test[1:]]) if (row := _test(*test))]:
            adjusted = holm([row["p_value"] for row in rows])
            return Comparison([row | {"p_adjusted": p} for row, p in zip(rows, adjusted, strict=True)])
    if tried:
        raise InputError("These rows have no question in common with a result, and a grade where the figure needs one.")
    held = ", ".join(dict.fromkeys(side.name for side in everyone))
    raise InputError(f"A comparison needs two methods, regimes or probes that have the figure. The rows are: {held}.")


def _test(metric: str, a: Side, b: Side) -> Figures | None:
    measure = MEASURES[metric]
    first, second = (side.rows.dropna(subset=measure.columns) for side in (a, b))
    if (common := first.index.intersection(second.index)).empty:
        return None
    found = measure.test(first.loc[common], second.loc[common])
    names = {
        f"{field}_{end}": getattr(side, field)
        for field in ("run", "model", "grader")
        for end, side in (("a", a), ("b", b))
    }
    return {
        "a": a.name,
        "b": b.name,
        **names,
        "datasets": list(first.loc[common, "dataset"].unique()),
        "metric": metric,
        "n": len(common),
        "value_a": defined(found.a),
        "value_b": defined(found.b),
        "difference": defined(found.b - found.a),
        "difference_ci": found.interval,
        "p_value": found.p,
    }
