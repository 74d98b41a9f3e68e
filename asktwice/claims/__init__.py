"""Pure functions that cut a draft into claims, check them against sources, and trim the draft."""

from asktwice.claims.answering import only_declines, still_answers
from asktwice.claims.doubt import reply_doubt
from asktwice.claims.facts import Fact, divide, has_several, is_reworded, risk, stated_up_to, unfair, wants_prose
from asktwice.claims.nli import Entailment, verify_by_entailment
from asktwice.claims.passages import Index
from asktwice.claims.quotes import find_quote
from asktwice.claims.rules import verify_by_rules
from asktwice.claims.split import split_claims
from asktwice.claims.trimming import mark, trim

__all__ = [
    "Entailment",
    "Fact",
    "Index",
    "divide",
    "find_quote",
    "has_several",
    "is_reworded",
    "mark",
    "only_declines",
    "reply_doubt",
    "risk",
    "split_claims",
    "stated_up_to",
    "still_answers",
    "trim",
    "unfair",
    "verify_by_entailment",
    "verify_by_rules",
    "wants_prose",
]
