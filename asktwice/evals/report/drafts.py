"""A draft cut into rows for the question browser: each claim beside its verdict and evidence."""

from collections.abc import Iterator
from typing import NamedTuple

from asktwice.evals.sentences import label_of
from asktwice.state.claims import Claim, Quote
from asktwice.state.items import Item
from asktwice.state.records import Decision

# A draft can have thousands of claims; `asktwice export` keeps them all.
MAX_ROWS = 200


class Piece(NamedTuple):
    """`before` is the draft's text since the last claim. `source` and `quote` may be a question and its answer."""

    before: str
    text: str = ""
    verdict: str = ""
    source: str = ""
    quote: str = ""
    doubt: float | None = None
    true: bool | None = None


def pieces(decision: Decision, item: Item) -> Iterator[Piece]:
    """In the draft's order. The page is given text and no offsets, which JavaScript counts in another way."""
    draft, done = decision.draft or "", 0
    claims = sorted(decision.claims, key=lambda claim: claim.start)
    for claim in claims[:MAX_ROWS]:
        before = draft[done : claim.start].lstrip()
        doubt = None if claim.doubt is None else round(claim.doubt, 2)
        yield Piece(before, claim.text, claim.verdict, *_evidence(claim), doubt, label_of(item, claim.start, claim.end))
        done = max(done, claim.end)
    if len(claims) > MAX_ROWS:
        yield Piece(f"… and {len(claims) - MAX_ROWS:,} more claims, which the export has.")
    elif claims and draft[done:].strip():
        yield Piece(draft[done:].strip())


def _evidence(claim: Claim) -> tuple[str, str]:
    if isinstance(found := claim.evidence, Quote):
        return f"Source {found.source}", f"“{found.quote}”"
    return (found.question, found.answer) if found else ("", "")
