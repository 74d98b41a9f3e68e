"""Whether recent doubts still look like those that a policy was fitted on. It needs no labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.stats import ks_2samp

from asktwice.errors import InputError
from asktwice.evals.metrics import Figures
from asktwice.state.policy import DOUBTS, Policy

RECENT = 200
FEWEST = 20
# The report is run again and again, so the level is strict. A gap this small is not worth new labels.
LEVEL, SMALLEST_GAP = 0.01, 0.1


def count_doubts(doubts: Iterable[float]) -> dict[str, Any]:
    return dict(sorted(Counter(f"{doubt:.2f}" for doubt in doubts).items()))


def measure_drift(policy: Policy, doubts: Sequence[float]) -> Figures:
    """A two-sample Kolmogorov-Smirnov test. `drifted` is None where there is too little to compare."""
    over = np.array(doubts) > policy.answer_up_to
    trial, counts, on_replies = policy.tested_on, policy.conditions.get(DOUBTS), policy.bounds == "replies"
    if isinstance(counts, dict):
        then, now = _spread(counts), _spread(count_doubts(doubts))
    else:  # An older policy knows only how many were over its limit.
        then, now = (np.arange(trial.questions * on_replies) >= trial.answered).astype(float), over.astype(float)
    test = ks_2samp(then, now, method="asymp") if len(then) and len(now) >= FEWEST else None
    return {
        "n": len(doubts),
        "withheld_then": 1 - trial.answered / trial.questions if on_replies else None,
        "withheld_now": float(over.mean()) if on_replies and doubts else None,
        "gap": test and float(test.statistic),
        "p": test and float(test.pvalue),
        "drifted": test and bool(test.pvalue < LEVEL and test.statistic >= SMALLEST_GAP),
    }


def _spread(counts: dict[str, Any]) -> Any:
    try:
        return np.repeat([float(doubt) for doubt in counts], np.array(list(counts.values()), dtype=int))
    except (TypeError, ValueError):
        raise InputError("The policy's record of doubts is damaged. Calibrate again.") from None
