"""The rule judge: whether two answers mean the same, and whether an answer declines. No model is called."""

from asktwice.matching.certain import compare
from asktwice.matching.guesses import guess, guess_correct
from asktwice.matching.refusals import declines, without_disclaimer

__all__ = ["compare", "declines", "guess", "guess_correct", "without_disclaimer"]
