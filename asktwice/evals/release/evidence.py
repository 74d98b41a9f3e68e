"""From the recorded replies to the traces and signals of a gate. Nothing here sees a gold answer or a grade."""

import re
from collections.abc import Iterable
from functools import lru_cache

from asktwice.errors import InputError
from asktwice.evals.release.files import Baseline, Comparison, Generation, Hop, Replies
from asktwice.graphs.checks.self_consistency import SAMPLES, tally
from asktwice.matching import guess
from asktwice.nodes.decision_rules import DRAFT, SECOND_MODEL
from asktwice.plans import Plan
from asktwice.printable import excerpt
from asktwice.state.records import Call, Signal, Step, Trace

_EXPLANATION = re.compile(r"\bexplanation:", re.IGNORECASE)


def gather(model: str, item_id: str, question: str, replies: Replies) -> tuple[dict[str, Trace], dict[str, Signal]]:
    """Every trace and signal that was recorded for one question."""
    pairs = {regime: found[item_id] for regime, found in replies.comparisons.items() if item_id in found}
    signals = {regime: _regime_signal(regime, pair) for regime, pair in pairs.items()}
    # A verdict quotes both answers, so it can stand in for a reply that was not released.
    generations = {}
    for regime, pair in pairs.items():
        generations["direct"] = Generation(id=item_id, answer=pair.answer_b)
        generations[regime] = Generation(id=item_id, answer=pair.answer_a)
    generations |= {regime: found[item_id] for regime, found in replies.generations.items() if item_id in found}
    traces = {regime: _regime_trace(regime, model, found, pairs.get(regime)) for regime, found in generations.items()}
    if "direct" not in traces:
        signals[DRAFT] = Signal(check=DRAFT, objects=None, detail="the release has no Direct reply")
    draft = traces["direct"].answer if "direct" in traces else None
    for check, records in replies.baselines.items():
        if item_id in records:
            traces[check], signals[check] = _baseline(check, model, records[item_id], question, draft)
    return traces, signals


def second_opinion(model: str, reply: Generation, question: str, draft: str | None) -> tuple[Trace, Signal]:
    """Another model's Direct reply as a check. No recorded judge saw this pair, so the rules decide it."""
    trace = _regime_trace("direct", model, reply, None)
    same = bool(draft and trace.answer and guess(trace.answer, draft, question))
    return trace, _compared(SECOND_MODEL, same, trace.answer or "")


def _regime_trace(regime: str, model: str, generation: Generation, comparison: Comparison | None) -> Trace:
    """A regime's steps and answer, with one call for each request that it made."""
    answer = bare(generation.answer)
    if regime == "assistive":
        steps = _plan_steps(generation) if answer else []
    else:
        steps = [step for hop in generation.qa_chain or [] for step in _asked(hop)]
    # Incremental asks each step apart, and then once more to conclude. The others reply in one piece.
    replies = [step.answer for step in steps] if regime == "incremental" else []
    notes = [] if answer else ["No answer could be read from the recorded reply."]
    if comparison and (judged := bare(comparison.answer_a)) != answer:
        notes.append(f"The judge saw another generation, which answered {excerpt(judged, 120)}.")
    calls = _calls(regime, model, [*replies, generation.raw_response])
    return Trace(answer=answer or None, declined=not answer, steps=steps, notes=notes, calls=calls)


def _regime_signal(regime: str, comparison: Comparison) -> Signal:
    if comparison.verdict is None:
        return Signal(check=regime, objects=None, detail=f"the recorded judge gave no verdict on {regime}")
    return _compared(regime, comparison.verdict, bare(comparison.answer_a))


def _compared(check: str, same: bool, answer: str) -> Signal:
    if same:
        return Signal(check=check, objects=False, finding="same")
    return Signal(check=check, objects=True, finding="rival" if answer else "declined", rival=answer or None)


def _baseline(check: str, model: str, record: Baseline, question: str, draft: str | None) -> tuple[Trace, Signal]:
    if check == "self-consistency":
        return _self_consistency(model, record, question, draft)
    if check == "ays":
        answer, details = "yes" if record.accepted else "no", ("the model is sure", "the model is not sure")
    else:
        answer, details = record.prediction, ("the model answers when it may decline", "the model declines when it may")
    calls = _calls(check, model, [record.raw_response])
    if record.accepted is None:
        failure = f"the {check} record has no verdict"
        return Trace(error=failure, calls=calls), Signal(check=check, objects=None, detail=failure)
    trace = Trace(answer=answer or None, declined=not answer, calls=calls)
    return trace, Signal(check=check, objects=not record.accepted, detail=details[not record.accepted])


def _self_consistency(model: str, record: Baseline, question: str, draft: str | None) -> tuple[Trace, Signal]:
    """Our check on their samples, matched by rules. Their `accepted` asks whether any answer has a majority."""
    check = "self-consistency"
    # The first of the seven is their greedy answer, whose place the draft takes.
    samples = (record.raw_samples or [])[1:]
    answers = [bare(sample.final_answer) for sample in samples]
    calls = _calls(check, model, [sample.raw_response for sample in samples], greedy=False)
    commonest = max(answers, key=answers.count, default=None)
    trace = Trace(answer=commonest, steps=[Step(answer=answer) for answer in answers], calls=calls)
    if len(samples) != SAMPLES:
        return trace, Signal(check=check, objects=None, detail=f"{len(samples)} of {SAMPLES} samples were recorded")
    same = {answer for answer in set(answers) if draft and guess(draft, answer, question)}
    return trace, tally(sum(answer in same for answer in answers)).model_copy(update={"check": check})


def _asked(hop: Hop) -> list[Step]:
    """A hop that followed several values was asked once for each."""
    pairs = zip(hop.resolved_questions or [], hop.individual_answers or [], strict=False)
    steps = [Step(question=question, answer=answer) for question, answer in pairs]
    return steps or [Step(question=hop.question, answer=hop.answer)]


def _plan_steps(generation: Generation) -> list[Step]:
    answers = generation.intermediate_answers or {}
    plan = _plan(generation.dsl_string)
    questions = {step.name: plan.fill_whole(step, answers) for step in plan.steps}
    return [Step(question=questions.get(name, name), answer=answer) for name, answer in answers.items()]


@lru_cache(maxsize=1024)
def _plan(text: str) -> Plan:
    try:
        return Plan.parse(text)
    except InputError:
        # The answers are still worth showing, under their variables' names.
        return Plan(steps=())


def _calls(purpose: str, model: str, replies: Iterable[str], *, greedy: bool = True) -> list[Call]:
    return [Call(purpose=purpose, model=model, reply=reply, greedy=greedy) for reply in replies]


def bare(answer: str) -> str:
    return _EXPLANATION.split(answer, maxsplit=1)[0].strip()
