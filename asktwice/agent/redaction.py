"""Takes out of a decision all that could show a withheld answer or a cut claim."""

from asktwice.state.claims import Claim, Quote
from asktwice.state.records import Decision, PlanRecord, Signal, Trace
from asktwice.state.schemas import Data

CHECK_FAILED = "The check failed, so I cannot give an answer."


def redact(decision: Decision | Data) -> Data:
    """A decision that is safe to store and forward, with all its fields.

    Raw replies are dropped. Unless the whole draft was released, so is every other text that a model wrote, but for
    the question. Of a trimmed draft, the claims that were kept remain, as spans of `answer`.
    """
    safe = Decision.model_validate(decision).model_copy(deep=True)
    for record in (*safe.signals, *safe.traces.values(), *([safe.plan] if safe.plan else [])):
        record.calls = []
    if safe.status == "answered" and not safe.trimmed:
        return safe.model_dump()
    if safe.status == "error":
        safe.reason = "The check failed."
        safe.text = safe.text if safe.fault and safe.fault.kind == "input" else CHECK_FAILED
    else:
        objecting = ", ".join(signal.check for signal in safe.signals if signal.objects)
        done = "Doubted claims were cut from the answer" if safe.trimmed else "The answer was withheld"
        safe.reason = f"{done}. Checks that object: {objecting or 'none, but the doubt is too high'}."
    safe.claims = _kept(safe.claims, safe.answer or "")
    safe.draft = safe.suggestion = None
    safe.signals = [Signal(check=signal.check, score=signal.score, objects=signal.objects) for signal in safe.signals]
    safe.traces = {
        name: Trace(declined=trace.declined, error=trace.error and "failed") for name, trace in safe.traces.items()
    }
    safe.plan = safe.plan and PlanRecord(text="", source=safe.plan.source)
    return safe.model_dump()


def _kept(claims: list[Claim], answer: str) -> list[Claim]:
    """A supported claim may have been cut along with another, so the answer itself says what was kept."""
    kept, end = [], 0
    for claim in claims:
        if not claim.doubted and (start := answer.find(claim.text, end)) >= 0:
            end = start + len(claim.text)
            # Other evidence was written by a model that had seen the whole draft.
            evidence = claim.evidence if isinstance(claim.evidence, Quote) else None
            kept.append(claim.model_copy(update={"start": start, "end": end, "evidence": evidence}))
    return kept
