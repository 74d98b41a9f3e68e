"""Seeded 95% percentile bootstrap intervals, with all resamples of a figure computed at once.

Rows that are alike are merged first. Resampling then means drawing how often each kind of row occurs, so the work
grows with the kinds of row and not with their number.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

RESAMPLES = 1000
SEED = 0

Interval = list[float] | None
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def share_interval(hits: int, total: int) -> Interval:
    """The interval of `hits / total`."""
    if not total:
        return None
    return percentiles(np.random.default_rng(SEED).binomial(total, hits / total, RESAMPLES) / total)


def odds_interval(hits: int, misses: int) -> Interval:
    """The exact (Clopper-Pearson) interval of `hits / misses`. With few misses, many resamples would have none."""
    if not misses:
        return None
    shares = betaincinv(hits, misses + 1, 0.025) if hits else 0, betaincinv(hits + 1, misses, 0.975)
    return [float(share / (1 - share)) for share in shares]


def detection_intervals(wrong: Flags, abstained: Flags, doubt: Floats) -> dict[str, Interval]:
    """The intervals of precision, recall, F1 and AUROC. There must be at least one row."""
    kinds, counts = np.unique(np.column_stack([wrong, abstained, doubt]), axis=0, return_counts=True)
    weights = np.random.default_rng(SEED).multinomial(len(wrong), counts / len(wrong), RESAMPLES)
    figures = weighted_figures(kinds[:, 0] == 1, kinds[:, 1] == 1, kinds[:, 2], weights.astype(float))
    return {name: percentiles(values) for name, values in figures.items()}


def weighted_figures(wrong: Flags, abstained: Flags, doubt: Floats, weights: Floats) -> dict[str, Floats]:
    """Each figure once for each line of `weights`, which says how often a row counts. NaN where undefined."""
    stopped = weights[:, wrong & abstained].sum(axis=1)
    withheld = weights[:, abstained].sum(axis=1)
    positives, negatives = weights[:, wrong].sum(axis=1), weights[:, ~wrong].sum(axis=1)

    # AUROC is the share of (wrong, right) pairs in which the wrong one has more doubt, a tie counting half.
    right = np.flatnonzero(~wrong)[np.argsort(doubt[~wrong])]
    running = np.pad(weights[:, right].cumsum(axis=1), ((0, 0), (1, 0)))
    below = running[:, np.searchsorted(doubt[right], doubt[wrong], side="left")]
    up_to = running[:, np.searchsorted(doubt[right], doubt[wrong], side="right")]
    pairs = (weights[:, wrong] * (below + up_to) / 2).sum(axis=1)

    with np.errstate(invalid="ignore"):
        return {
            "precision": stopped / withheld,
            "recall": stopped / positives,
            "f1": 2 * stopped / (withheld + positives),
            "auroc": pairs / (positives * negatives),
        }


def percentiles(values: Floats) -> Interval:
    known = values[np.isfinite(values)]
    return [float(bound) for bound in np.percentile(known, [2.5, 97.5])] if known.size else None
