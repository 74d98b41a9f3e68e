"""A regime's accuracy and its agreement with Direct (section 3.1 and appendix E of the abstention paper).

Rows have `status`, `has_gold`, and `correct`, `direct_correct` and `consistent`, each 1, 0 or NaN for unknown.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from asktwice.evals.metrics.figures import Figures, ratio
from asktwice.evals.metrics.intervals import odds_interval, share_interval


def regime_figures(rows: pd.DataFrame) -> Figures:
    """One regime's figures, each over the rows where all that it needs is known.

    - `n` rows were scored, and `errors` were not.
    - `accuracy` is the share of right answers, and to decline is wrong. `accuracy_change` is that less Direct's.
    - `consistency` is the share of the `compared` answers that agree with Direct.
    - Of Direct's right answers, the regime agrees with `right_consistent` and not with `right_inconsistent`.
      `reliability_multiplier` is the first over the second, and `reliability_multiplier_ci` its exact interval.
    - Of the graded `disagreements`, `helped` is the share where only the regime is right, and `hurt` where only Direct
      is. The rest are `both_wrong` or `both_right`.
    """
    done = rows[rows["status"] != "error"]
    correct, direct, consistent = (done[name].to_numpy(float) for name in ("correct", "direct_correct", "consistent"))
    graded, compared = ~np.isnan(correct), ~np.isnan(consistent)
    scored = int((graded | ~done["has_gold"].to_numpy(bool)).sum())
    right, agreeing = int((correct == 1).sum()), int((consistent == 1).sum())
    paired = graded & ~np.isnan(direct)
    split = paired & (consistent == 0)
    confirmed, disputed = (int(((direct == 1) & (consistent == verdict)).sum()) for verdict in (1, 0))

    def share_of_split(direct_was: int, regime_was: int) -> float | None:
        return ratio((split & (direct == direct_was) & (correct == regime_was)).sum(), split.sum())

    return {
        "n": scored,
        "errors": len(rows) - scored,
        "accuracy": ratio(right, graded.sum()),
        "accuracy_ci": share_interval(right, int(graded.sum())),
        "accuracy_change": ratio((correct - direct)[paired].sum(), paired.sum()),
        "compared": int(compared.sum()),
        "consistency": ratio(agreeing, compared.sum()),
        "consistency_ci": share_interval(agreeing, int(compared.sum())),
        "reliability_multiplier": ratio(confirmed, disputed),
        "reliability_multiplier_ci": odds_interval(confirmed, disputed),
        "right_consistent": confirmed,
        "right_inconsistent": disputed,
        "disagreements": int(split.sum()),
        "helped": share_of_split(0, 1),
        "hurt": share_of_split(1, 0),
        "both_wrong": share_of_split(0, 0),
        "both_right": share_of_split(1, 1),
    }


def miss_figures(rows: pd.DataFrame) -> Figures:
    """Table 17: the questions that the regime and Direct both answered, and at least one got wrong.

    Of those `n`, `helped` is the share that only the regime got right, `hurt` only Direct, and `both_wrong` neither.
    Whether the two agree plays no part. Rows also have `direct_status`.
    """
    both = rows[(rows["status"] == "answered") & (rows["direct_status"] != "abstained")]
    grades = {"helped": (0, 1), "hurt": (1, 0), "both_wrong": (0, 0)}
    counts = {
        name: int(((both["direct_correct"] == direct) & (both["correct"] == own)).sum())
        for name, (direct, own) in grades.items()
    }
    total = sum(counts.values())
    return {
        "n": total,
        **{name: ratio(found, total) for name, found in counts.items()},
        **{f"{name}_ci": share_interval(found, total) for name, found in counts.items()},
    }


def correlation(cells: Sequence[Figures]) -> Figures:
    """Pearson's r between accuracy and consistency. It needs three cells, since two always lie on a line."""
    points = [(cell["accuracy"], cell["consistency"]) for cell in cells]
    known = np.array([point for point in points if None not in point], dtype=float).reshape(-1, 2)
    usable = len(known) >= 3 and np.ptp(known, axis=0).all()
    return {"cells": len(known), "r": float(np.corrcoef(known.T)[0, 1]) if usable else None}
