"""What the chat graph, the middleware and the tool share: a run of the gate that keeps a withheld answer inside."""

import inspect
import logging
from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from asktwice.agent.turns import Turn
from asktwice.errors import InputError
from asktwice.graphs.gate import Gate
from asktwice.models.bridge import in_thread
from asktwice.state.records import Decision, PlanRecord, Signal, Trace, Usage
from asktwice.state.schemas import Data

KEY = "asktwice"
CHECK_FAILED = "The check failed, so I cannot give an answer."

# Is handed each decision in full. It may be a coroutine function.
Listener = Callable[[Decision], Any]

logger = logging.getLogger("asktwice")


def require_gate(gate: object) -> Gate:
    if not isinstance(gate, Gate):
        raise InputError(f"Expected a gate from build_gate(...), not {type(gate).__name__}.")
    return gate


async def check_turn(
    gate: Gate, turn: Turn, listener: Listener | None, *, draft: str | None = None, choices: Sequence[str] | None = None
) -> Decision:
    """The full decision on a turn. Input that the gate refuses makes it an error: a conversation has to go on."""
    if turn.error:
        decision = failure(gate, turn, turn.error)
    else:
        # The gate's state holds the draft. On a thread of its own it is no subgraph of the host's, so it stays out of
        # the host's checkpoints and state streams. Callbacks and tags are still inherited.
        config: RunnableConfig = {"configurable": {"thread_id": str(uuid4())}}
        try:
            output = await gate.ainvoke({"question": turn.question, "draft": draft, "choices": choices}, config)
        except InputError as error:
            decision = failure(gate, turn, str(error), text=f"{CHECK_FAILED} {error}")
        else:
            decision = Decision.model_validate(output["decision"])
            decision.usage = _sum(decision.usage, Usage.of(turn.calls))
            if decision.status == "error":
                decision.text = CHECK_FAILED
    decision.draft = decision.draft or draft
    await report(decision, listener)
    return decision


def failure(gate: Gate, turn: Turn, reason: str, text: str = CHECK_FAILED) -> Decision:
    return Decision(
        status="error",
        text=text,
        reason=reason,
        usage=Usage.of(turn.calls),
        question=turn.question or "",
        model=gate.builder.config.model.name,
        method=gate.builder.method.name,
    )


async def report(decision: Decision, listener: Listener | None) -> None:
    """The cause of an error may quote a reply, so it goes to the log and not to the conversation."""
    if decision.status == "error":
        logger.warning("The check failed. %s", decision.reason)
    if listener:
        heard = await in_thread(lambda: listener(decision.model_copy(deep=True)))
        if inspect.isawaitable(heard):
            await heard


def redact(decision: Decision | Data) -> Data:
    """A decision that is safe to store and forward, with all its fields.

    Raw replies are dropped. Unless it is answered, so is every other text that a model wrote, but for the question.
    """
    safe = Decision.model_validate(decision).model_copy(deep=True)
    for record in (*safe.signals, *safe.traces.values(), *([safe.plan] if safe.plan else [])):
        record.calls = []
    if safe.status == "answered":
        return safe.model_dump()
    if safe.status == "abstained":
        objecting = ", ".join(signal.check for signal in safe.signals if signal.objects)
        safe.reason = f"The answer was withheld. Checks that object: {objecting or 'none, but the doubt is too high'}."
    else:
        safe.reason = "The check failed."
        safe.text = safe.text if safe.text.startswith(CHECK_FAILED) else CHECK_FAILED
    safe.draft = safe.suggestion = None
    safe.signals = [Signal(check=signal.check, objects=signal.objects) for signal in safe.signals]
    safe.traces = {
        name: Trace(declined=trace.declined, error=trace.error and "failed") for name, trace in safe.traces.items()
    }
    safe.plan = safe.plan and PlanRecord(text="", source=safe.plan.source)
    return safe.model_dump()


def reply_of(decision: Decision) -> AIMessage:
    return AIMessage(decision.text, id=str(uuid4()), response_metadata={KEY: redact(decision)})


def unchecked(reason: str) -> Data:
    """The metadata of a reply that the gate did not see."""
    return {KEY: {"status": "unchecked", "reason": reason}}


def _sum(first: Usage, second: Usage) -> Usage:
    return Usage(
        calls=first.calls + second.calls,
        input_tokens=first.input_tokens + second.input_tokens,
        output_tokens=first.output_tokens + second.output_tokens,
        cost=None if first.cost is None or second.cost is None else first.cost + second.cost,
    )
