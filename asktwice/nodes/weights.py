"""The doubt of the `weighted` method: a logistic model over the checks and three facts that cost no call.

benchmarks/signals.py fits weights.json and validates it on models and datasets that the fit did not see.
"""

import json
import math
from importlib.resources import files

from asktwice.matching import guess
from asktwice.matching.text import bare, fold, words
from asktwice.nodes.decision_rules import SECOND_MODEL, Evidence
from asktwice.state.policy import logistic

ROUTES = ("assistive", "incremental", "self-ask")
WEIGHTS: dict[str, dict[str, float]] = json.loads((files("asktwice.nodes") / "weights.json").read_text("utf-8"))

# The weights say nothing about lengths that they were not fitted on.
_FEWEST_WORDS, _MOST_WORDS = 5, 40


def weighted_doubt(evidence: Evidence) -> float:
    if evidence.draft is None:
        return 1.0
    weights = WEIGHTS["two models" if SECOND_MODEL in evidence.signals else "one model"]
    score = weights["intercept"] + sum(weights[name] * value for name, value in features(evidence).items())
    # A policy file holds a limit on this figure, which must not hang on a platform's last digits.
    return round(logistic(score), 3)


def features(evidence: Evidence) -> dict[str, float]:
    """Each check's objection, and then what the checks' yes or no leaves out."""
    question, draft = evidence.question, evidence.draft or ""
    answers = {name: trace.answer or "" for name, trace in evidence.traces.items()}
    differs = not evidence.signals["ic-idk"].objects and not guess(answers.get("ic-idk", ""), draft, question)
    return {
        **{f"{name} objects": float(bool(signal.objects)) for name, signal in evidence.signals.items()},
        "ic-idk gives another answer": float(differs),
        "words not shared with the routes": sum(_unshared(draft, answers.get(name, "")) for name in ROUTES) / 3,
        "log of the question's words": math.log(min(max(len(question.split()), _FEWEST_WORDS), _MOST_WORDS)),
    }


def _unshared(first: str, second: str) -> float:
    """The share of the shorter answer's words that the other lacks."""
    a, b = (set(words(fold(bare(answer)))) for answer in (first, second))
    return 1 - len(a & b) / min(len(a), len(b)) if a and b else 1.0
