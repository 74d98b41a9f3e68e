"""A test of the share that is wrong, for rows that come in groups and may fail together.

Only the groups are taken to be independent. If the share is above the target, a group's `gain`, target x kept - wrong,
has a negative mean. A gambler who stakes a fixed part of their wealth on each gain in turn then multiplies that wealth
by 1 / p with a chance of at most p (Ville's inequality), however the rows of one group depend on each other.
"""

import numpy as np

from asktwice.evals.metrics.intervals import Floats

# Shares of the largest stake that the worst possible group would not wipe out.
STAKES = np.linspace(0.05, 0.95, 19)


def gains(kept: Floats, wrong: Floats, full: Floats | float, max_error: float) -> Floats:
    """Each group's gain, scaled to be at least -1. A group that keeps more than `full` rows counts as that many."""
    return (max_error * kept - wrong) / np.maximum(kept, full) / (1 - max_error)


def best_stake(expected: Floats) -> tuple[float, float]:
    """The stake under which wealth would grow fastest on these gains, and its mean growth for a group."""
    growth = np.log1p(np.outer(STAKES, expected)).mean(axis=1)
    return float(STAKES[growth.argmax()]), float(growth.max())


def p_value(found: Floats, stake: float) -> float:
    """The stake must owe nothing to these gains, and nor must their order."""
    return float(np.exp(-np.log1p(stake * found).cumsum().max(initial=0)))
