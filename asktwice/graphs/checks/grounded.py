"""Object unless the context supports every claim of the draft."""

from asktwice.claims import reply_doubt, split_claims, verify_by_rules
from asktwice.errors import InputError
from asktwice.extend.registry import CHECKS
from asktwice.models.bridge import in_thread
from asktwice.nodes.asker import Asker
from asktwice.nodes.contracts import RegisteredCheck, uses
from asktwice.nodes.decision_rules import GROUNDED
from asktwice.nodes.verifiers import verify
from asktwice.state.claims import Claim
from asktwice.state.records import Signal, Trace
from asktwice.state.task import Task

MAX_CLAIMS = 2_000


async def check_claims(asker: Asker, _: Trace) -> Signal:
    claims = await verify(asker, await in_thread(lambda: _claims_of(asker.task)))
    return Signal(
        score=reply_doubt(claims),
        objects=any(claim.verdict != "supported" for claim in claims),
        finding="claims",
        claims=claims,
        guessed=bool(claims and asker.task.context) and asker.config.verifier is verify_by_rules,
    )


def _claims_of(task: Task) -> list[Claim]:
    """An option, or the gate's own answer, is a claim even where it looks like a greeting."""
    claims = split_claims(task.draft)
    if len(claims) > MAX_CLAIMS:
        raise InputError(f"The draft has {len(claims):,} claims; the limit is {MAX_CLAIMS:,}.")
    if not claims and (task.own_draft or task.draft in task.choices):
        return [Claim(text=task.draft, start=0, end=len(task.draft))]
    return claims


CHECKS[GROUNDED] = RegisteredCheck(GROUNDED, check_claims, None, uses("verify open_book", "verifier"))
