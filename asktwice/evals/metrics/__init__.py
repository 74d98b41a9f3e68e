"""The figures of a run, as pure functions of its result frames. An undefined figure is None, never 0 or NaN."""

from asktwice.evals.metrics.abstention import abstention_figures, always_abstain, risk_coverage
from asktwice.evals.metrics.claims import claim_figures
from asktwice.evals.metrics.figures import Figures, by_group, mean
from asktwice.evals.metrics.regimes import correlation, miss_figures, regime_figures

__all__ = [
    "Figures",
    "abstention_figures",
    "always_abstain",
    "by_group",
    "claim_figures",
    "correlation",
    "mean",
    "miss_figures",
    "regime_figures",
    "risk_coverage",
]
