"""The rule judge: whether two answers mean the same, and whether an answer declines. No model is called."""

from asktwice.state.answers.certain import compare
from asktwice.state.answers.guesses import guess, guess_correct
from asktwice.state.answers.refusals import declines, without_disclaimer

__all__ = ["compare", "declines", "guess", "guess_correct", "without_disclaimer"]
