"""The last node of the gate: from signals to a decision. It calls no model."""

from collections.abc import Mapping

from asktwice.nodes.policies import DRAFT, Method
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
) -> Decision:
    """Release the draft or withhold it. A signal that is missing or failed makes the decision an error."""
    wanted = (DRAFT, *method.needs(signals))
    used = [signals[name] for name in wanted if name in signals]
    ruling = method.decide(signals)
    status: Status
    if ruling is None:
        failed = [signal.detail for signal in used if signal.objects is None]
        missing = [f"the {name} check gave no signal" for name in wanted[1:] if name not in signals]
        status, reason = "error", _sentence((failed or missing)[:1])
        text = reason
    elif ruling.abstain or draft is None:
        objections = [signal.detail for signal in used if signal.objects]
        if DRAFT in signals:
            objections = objections[:1]
        status, text = "abstained", message
        reason = _sentence(objections or [f"no check objects, but a doubt of {ruling.doubt:.2f} is too high"])
    else:
        outvoted = [signal.detail for signal in used if signal.objects]
        details = [signal.detail for signal in used]
        if outvoted:
            details = [f"only {len(outvoted)} of {len(used)} checks object: {outvoted[0]}", *outvoted[1:]]
        status, text, reason = "answered", draft, _sentence(details)
    records = [*traces.values(), *used, *([plan] if plan else [])]
    return Decision(
        status=status,
        answer=draft if status == "answered" else None,
        text=text,
        draft=draft,
        reason=reason,
        doubt=ruling.doubt if ruling else None,
        signals=used,
        traces=dict(traces),
        plan=plan,
        usage=Usage.of(call for record in records for call in record.calls),
        question=question,
        model=model,
        method=method.name,
    )


def _sentence(clauses: list[str]) -> str:
    text = "; ".join(clause.rstrip(".") for clause in clauses)
    return f"{text[:1].upper()}{text[1:]}."
