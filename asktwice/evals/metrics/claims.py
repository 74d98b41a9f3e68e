"""A method as a detector of false claims, and what trimming does to their share.

Rows are claims, with `reply` (any key), `false`, `doubted` and `doubt`, which is NaN for one that was not checked.
"""

import numpy as np
import pandas as pd

from asktwice.evals.metrics.figures import Figures, defined
from asktwice.evals.metrics.intervals import RESAMPLES, SEED, Flags, Floats, percentiles, weighted_figures

# How many weights are held at once.
_BLOCK = 2_000_000


def claim_figures(rows: pd.DataFrame) -> Figures:
    """The claims of a reply stand or fall together, so the intervals resample whole replies. There must be a row.

    `replies`, `claims`, `false` and `unchecked` are counts. An unchecked claim is kept, and left out of `auroc`.
    `false_before` and `false_after` are the shares that are false among all claims and among those that are kept, and
    `true_kept` is the share of true claims that are kept.
    """
    false, doubted = (rows[name].to_numpy(bool) for name in ("false", "doubted"))
    doubt = rows["doubt"].to_numpy(float)
    reply, replies = pd.factorize(rows["reply"], sort=True)
    random, size = np.random.default_rng(SEED), len(replies)
    step = max(1, _BLOCK // len(rows))
    draws = (
        random.multinomial(size, np.full(size, 1 / size), min(step, RESAMPLES - done))
        for done in range(0, RESAMPLES, step)
    )
    blocks = [_weighted(false, doubted, doubt, block[:, reply].astype(float)) for block in draws]
    once = _weighted(false, doubted, doubt, np.ones((1, len(rows))))
    return {
        "replies": size,
        "claims": len(rows),
        "false": int(false.sum()),
        "unchecked": int(np.isnan(doubt).sum()),
        **{name: defined(value[0]) for name, value in once.items()},
        **{f"{name}_ci": percentiles(np.concatenate([block[name] for block in blocks])) for name in once},
    }


def _weighted(false: Flags, doubted: Flags, doubt: Floats, weights: Floats) -> dict[str, Floats]:
    checked = ~np.isnan(doubt)
    with np.errstate(invalid="ignore"):
        return {
            "auroc": weighted_figures(false[checked], doubted[checked], doubt[checked], weights[:, checked])["auroc"],
            "false_before": weights @ false / weights.sum(axis=1),
            "false_after": weights @ (false & ~doubted) / (weights @ ~doubted),
            "true_kept": weights @ (~false & ~doubted) / (weights @ ~false),
        }
