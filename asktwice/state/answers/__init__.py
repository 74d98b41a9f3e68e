"""The rule judge: whether two answers mean the same, and whether an answer declines. No model is called."""

from asktwice.state.answers.clear import compare
from asktwice.state.answers.refusals import declines
from asktwice.state.answers.unclear import guess

__all__ = ["compare", "declines", "guess"]
