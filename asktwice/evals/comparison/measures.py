"""The figures that can be compared, under their names in `report --json`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from asktwice.evals.comparison.paired import Difference, Figure, of_areas, of_figure, of_shares
from asktwice.evals.metrics.intervals import Floats, weighted_figures
from asktwice.store import Kind


class Measure(NamedTuple):
    """A question counts where both sides have all the `columns`, which `between` gets as two tables."""

    title: str
    kind: Kind
    columns: list[str]
    between: Callable[[Floats, Floats], Difference]

    def test(self, a: pd.DataFrame, b: pd.DataFrame) -> Difference:
        return self.between(a[self.columns].to_numpy(float), b[self.columns].to_numpy(float))


def _detection(name: str, table: Floats, weights: Floats) -> Floats:
    correct, answered = table.T
    return weighted_figures(correct == 0, answered == 0, 1 - answered, weights)[name]


def _error(table: Floats, weights: Floats) -> Floats:
    correct, answered = table.T
    return np.asarray(weights @ ((1 - correct) * answered) / (weights @ answered))


def _weighted_mean(table: Floats, weights: Floats) -> Floats:
    value, weight = table.T
    return np.asarray(weights @ (value * weight) / (weights @ weight))


def _of_decisions(title: str, figure: Figure) -> Measure:
    return Measure(title, "method", ["correct", "answered"], partial(of_figure, figure))


MEASURES = {
    "f1": _of_decisions("F1", partial(_detection, "f1")),
    "auroc": Measure("AUROC", "method", ["correct", "doubt"], of_areas),
    "precision": _of_decisions("Precision", partial(_detection, "precision")),
    "recall": _of_decisions("Recall", partial(_detection, "recall")),
    "error_among_answered": _of_decisions("Wrong among answered", _error),
    "coverage": Measure("Answered", "method", ["answered"], of_shares),
    "direct_accuracy": Measure("Drafts right", "method", ["correct"], of_shares),
    "accuracy": Measure("Accuracy", "regime", ["correct"], of_shares),
    "consistency": Measure("Consistency", "regime", ["consistent"], of_shares),
    "faithfulness": Measure("Probe's value", "probe", ["value", "weight"], partial(of_figure, _weighted_mean)),
}
# Of these, the first that gives a comparison is used.
DEFAULTS = (("f1", "auroc", "error_among_answered", "coverage"), ("accuracy",), ("faithfulness",), ("consistency",))
