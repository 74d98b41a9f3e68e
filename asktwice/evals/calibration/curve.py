"""From doubt to a probability (Platt scaling), and how far such probabilities are from what happened."""

import math

import numpy as np
from sklearn.linear_model import LogisticRegression

from asktwice.evals.calibration.sample import DECLINED, Sample
from asktwice.evals.metrics import Figures
from asktwice.evals.metrics.intervals import Flags, Floats
from asktwice.state.policy import Curve, log_odds

BINS = 10
FOLDS = 5


def fit_curve(sample: Sample) -> Curve:
    """Flat where more doubt does not go with more errors."""
    sample = sample.take(sample.doubt != DECLINED)
    wrong = int(sample.wrong.sum())
    # Platt's targets, a little short of 0 and 1, keep the fit finite when all drafts are right or all wrong.
    targets = np.where(sample.wrong, (wrong + 1) / (wrong + 2), 1 / (len(sample) - wrong + 2))
    levels, level_of = np.unique(sample.doubt, return_inverse=True)
    if len(levels) > 1:
        weights = np.concatenate([np.bincount(level_of, 1 - targets), np.bincount(level_of, targets)])
        # A doubt that is never 0 or 1 is a probability already. On its log-odds, the curve can leave it as it is.
        is_probability = levels[0] > 0 and levels[-1] < 1
        scores = [log_odds(level) if is_probability else level for level in levels.tolist()]
        model = LogisticRegression(C=100, solver="newton-cholesky")
        model.fit(np.tile(scores, 2)[:, None], np.repeat([0, 1], len(levels)), sample_weight=weights)
        if model.coef_[0, 0] > 0:
            intercept, slope = (round(float(value), 4) for value in (model.intercept_[0], model.coef_[0, 0]))
            return Curve(reads="log-odds" if is_probability else "doubt", intercept=intercept, slope=slope)
    return Curve(intercept=round(math.log((wrong + 1) / (len(sample) - wrong + 1)), 4), slope=0.0)


def probabilities(curve: Curve, doubt: Floats) -> Floats:
    """The doubt that a gate with this curve reports."""
    levels, level_of = np.unique(doubt, return_inverse=True)
    return np.array([1.0 if level == DECLINED else curve.probability(level) for level in levels.tolist()])[level_of]


def cross_fitted(sample: Sample) -> Floats:
    """Each question's probability, from a curve that was fitted without it."""
    fold = np.random.default_rng(0).permutation(sample.groups)[sample.group] % FOLDS
    found = np.empty(len(sample))
    for held in (fold == number for number in range(FOLDS)):
        found[held] = probabilities(fit_curve(sample.take(~held)), sample.doubt[held])
    return found


def reliability(doubt: Floats, wrong: Flags | Floats) -> Figures:
    """Mean doubt against the share wrong in bins of equal width, and the mean gap: the expected calibration error."""
    bin_of = np.minimum((doubt * BINS).round(9).astype(int), BINS - 1)
    bins = [
        {"doubt": float(doubt[inside].mean()), "wrong": float(wrong[inside].mean()), "n": int(inside.sum())}
        for inside in (bin_of == number for number in np.unique(bin_of))
    ]
    return {"ece": sum(each["n"] * abs(each["doubt"] - each["wrong"]) for each in bins) / len(doubt), "bins": bins}
