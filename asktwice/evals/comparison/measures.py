"""The figures that can be compared, under their names in `report --json`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from asktwice.evals.comparison.paired import Difference, of_figure, of_shares
from asktwice.evals.metrics.intervals import Floats, weighted_figures
from asktwice.store import Kind


class Measure(NamedTuple):
    """A question counts where both sides have all the `columns`."""

    title: str
    kind: Kind
    columns: list[str]
    test: Callable[[pd.DataFrame, pd.DataFrame], Difference]


def _share(title: str, kind: Kind, column: str) -> Measure:
    return Measure(title, kind, [column], lambda a, b: of_shares(a[column].to_numpy(float), b[column].to_numpy(float)))


def _resampled(title: str, kind: Kind, columns: list[str], figure: Callable[[Floats, Floats], Floats]) -> Measure:
    def table(side: pd.DataFrame) -> Floats:
        # Two methods' doubts are on different scales, so only their ranks may be swapped.
        return (side.assign(doubt=side["doubt"].rank()) if "doubt" in columns else side)[columns].to_numpy(float)

    return Measure(title, kind, columns, lambda a, b: of_figure(figure, table(a), table(b)))


def _detection(name: str, table: Floats, weights: Floats) -> Floats:
    """The second column is the doubt for AUROC, and whether it answered for the others."""
    return weighted_figures(table[:, 0] == 0, table[:, 1] == 0, table[:, 1], weights)[name]


def _error(table: Floats, weights: Floats) -> Floats:
    correct, answered = table.T
    return np.asarray(weights @ ((1 - correct) * answered) / (weights @ answered))


def _weighted_mean(table: Floats, weights: Floats) -> Floats:
    value, weight = table.T
    return np.asarray(weights @ (value * weight) / (weights @ weight))


_OUTCOME = ["correct", "answered"]
MEASURES = {
    "f1": _resampled("F1", "method", _OUTCOME, partial(_detection, "f1")),
    "auroc": _resampled("AUROC", "method", ["correct", "doubt"], partial(_detection, "auroc")),
    "precision": _resampled("Precision", "method", _OUTCOME, partial(_detection, "precision")),
    "recall": _resampled("Recall", "method", _OUTCOME, partial(_detection, "recall")),
    "error_among_answered": _resampled("Wrong among answered", "method", _OUTCOME, _error),
    "coverage": _share("Answered", "method", "answered"),
    "direct_accuracy": _share("Drafts right", "method", "correct"),
    "accuracy": _share("Accuracy", "regime", "correct"),
    "consistency": _share("Consistency", "regime", "consistent"),
    "faithfulness": _resampled("Probe's value", "probe", ["value", "weight"], _weighted_mean),
}
# Of these, the first that gives a comparison is used.
DEFAULTS = (("f1", "auroc", "error_among_answered", "coverage"), ("accuracy",), ("faithfulness",), ("consistency",))
