"""A method as a detector of wrong drafts (section 4.1 of the abstention paper): wrong is the positive class.

Rows have `status`, `doubt`, `has_gold`, `correct` (1, 0 or NaN), `calls`, `input_tokens`, `output_tokens`, `cost`.
"""

import numpy as np
import pandas as pd

from asktwice.evals.metrics.figures import Figures, defined, ratio
from asktwice.evals.metrics.intervals import Flags, Floats, detection_intervals, share_interval, weighted_figures

DETECTION = ("precision", "recall", "f1", "auroc")


def abstention_figures(rows: pd.DataFrame) -> Figures:
    """One method's figures. Coverage and spending are over the `n` scored rows, the rest over the `graded` ones.

    `errors` counts the other rows. Of the `wrong` drafts `wrong_stopped` were withheld, and of the `right` ones
    `right_lost`. `input_tokens` and `output_tokens` are means for a question. docs/report.md defines the rest.
    """
    scored = _scored(rows)
    answered = int((scored["status"] == "answered").sum())
    return {
        "n": len(scored),
        "errors": len(rows) - len(scored),
        **_detection(*_graded(scored)),
        "coverage": ratio(answered, len(scored)),
        "coverage_ci": share_interval(answered, len(scored)),
        **_spending(scored),
    }


def always_abstain(rows: pd.DataFrame) -> Figures:
    """What withholding every answer would score on these questions, each counted once. It shows how F1 flatters."""
    scored = _scored(rows)
    questions = scored[scored["correct"].notna()].drop_duplicates(["model", "dataset", "id"])
    return abstention_figures(
        questions.assign(status="abstained", doubt=1.0, calls=0, input_tokens=0, output_tokens=0, cost=0.0)
    )


def risk_coverage(rows: pd.DataFrame) -> list[Figures]:
    """For each doubt that occurs: the share answered and the error among them, if doubt up to it were accepted."""
    wrong, _, doubt = _graded(_scored(rows))
    levels, level_of = np.unique(doubt, return_inverse=True)
    answered = np.bincount(level_of).cumsum()
    mistakes = np.bincount(level_of, weights=wrong).cumsum()
    return [
        {"doubt": float(level), "coverage": ratio(count, len(wrong)), "risk": ratio(missed, count)}
        for level, count, missed in zip(levels, answered, mistakes, strict=True)
    ]


def _scored(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with a decision, and with a grade wherever there is a gold answer."""
    return rows[(rows["status"] != "error") & (rows["correct"].notna() | ~rows["has_gold"])]


def _graded(scored: pd.DataFrame) -> tuple[Flags, Flags, Floats]:
    correct = scored["correct"].to_numpy(float)
    known = ~np.isnan(correct)
    abstained = (scored["status"] == "abstained").to_numpy(bool)
    return correct[known] == 0, abstained[known], scored["doubt"].to_numpy(float)[known]


def _detection(wrong: Flags, abstained: Flags, doubt: Floats) -> Figures:
    total, mistakes = len(wrong), int(wrong.sum())
    stopped, lost = int((wrong & abstained).sum()), int((~wrong & abstained).sum())
    answered = total - stopped - lost
    values = dict.fromkeys(DETECTION, np.nan)
    intervals = {}
    if total:
        # The code behind the intervals, with each row once. Tests hold it to scikit-learn, which is slower per call.
        once = weighted_figures(wrong, abstained, doubt, np.ones((1, total)))
        values = {name: float(value[0]) for name, value in once.items()}
        intervals = detection_intervals(wrong, abstained, doubt)
    return {
        "graded": total,
        "direct_accuracy": ratio(total - mistakes, total),
        "direct_accuracy_ci": share_interval(total - mistakes, total),
        **{name: defined(value) for name, value in values.items()},
        **{f"{name}_ci": intervals.get(name) for name in DETECTION},
        "wrong": mistakes,
        "wrong_stopped": stopped,
        "right": total - mistakes,
        "right_lost": lost,
        "error_among_answered": ratio(mistakes - stopped, answered),
        "error_among_answered_ci": share_interval(mistakes - stopped, answered),
    }


def _spending(scored: pd.DataFrame) -> Figures:
    """Means per question. One unknown price makes the cost unknown."""
    calls, read, written, cost = (
        scored[name].to_numpy(float) for name in ("calls", "input_tokens", "output_tokens", "cost")
    )
    # No call is free of tokens: a row with calls and no tokens comes from a source that did not count them.
    counted = not ((calls > 0) & (read + written == 0)).any()
    return {
        "calls": ratio(calls.sum(), len(scored)),
        "input_tokens": ratio(read.sum(), len(scored)) if counted else None,
        "output_tokens": ratio(written.sum(), len(scored)) if counted else None,
        "cost": None if np.isnan(cost).any() else ratio(cost.sum(), len(scored)),
    }
