"""The last node of the gate: from signals to a decision. It calls no model."""

from collections.abc import Mapping

from asktwice.nodes import reasons
from asktwice.nodes.decision_rules import DRAFT, Evidence, Method
from asktwice.nodes.routes import point_at_step, suggest
from asktwice.state.records import Decision, PlanRecord, Signal, Status, Trace, Usage


def abstain(
    method: Method,
    *,
    question: str,
    model: str,
    draft: str | None,
    signals: Mapping[str, Signal],
    traces: Mapping[str, Trace],
    plan: PlanRecord | None,
    message: str,
    suggesting: bool = False,
) -> Decision:
    """Release the draft or withhold it. A signal that is missing or failed makes the decision an error."""
    wanted = (DRAFT, *method.needs(signals))
    evidence = Evidence(question, draft, {name: signals[name] for name in wanted if name in signals}, traces, plan)
    used = list(evidence.signals.values())
    ruling = method.decide(evidence)
    status: Status
    suggestion = None
    if ruling is None:
        failed = [signal.detail for signal in used if signal.objects is None]
        missing = [f"the {name} check gave no signal" for name in wanted[1:] if name not in signals]
        status, reason = "error", reasons.sentence((failed or missing)[:1])
        # A reply that could not be read is quoted last. It may hold the unchecked answer, and `text` is for end users.
        text = reasons.sentence([reason.partition(': "')[0]])
    elif DRAFT in signals:
        status, text, reason = "abstained", message, reasons.sentence([signals[DRAFT].detail])
    elif ruling.abstain or draft is None:
        unopposed = f"no check objects, but a doubt of {ruling.doubt:.2f} is too high"
        status, text, reason = "abstained", message, reasons.sentence(_objections(evidence) or [unopposed])
        suggestion = suggest(evidence) if suggesting else None
    else:
        if clauses := _objections(evidence):
            outvoted = sum(bool(signal.objects) for signal in used)
            clauses[0] = (
                f"answered although {outvoted} of {len(used)} checks object{'s' * (outvoted == 1)}: {clauses[0]}"
            )
        status, text, reason = "answered", draft, reasons.sentence(clauses or reasons.support(used))
    records = [*traces.values(), *used, *([plan] if plan else [])]
    return Decision(
        status=status,
        answer=draft if status == "answered" else None,
        text=text,
        draft=draft,
        reason=reason,
        doubt=ruling.doubt if ruling else None,
        suggestion=suggestion,
        signals=used,
        traces=dict(traces),
        plan=plan,
        usage=Usage.of(call for record in records for call in record.calls),
        question=question,
        model=model,
        method=method.name,
    )


def _objections(evidence: Evidence) -> list[str]:
    clauses = reasons.objections(list(evidence.signals.values()), evidence.draft)
    return [*clauses, step] if clauses and (step := point_at_step(evidence)) else clauses
