"""What the chat graph, the middleware and the tool share: a run of the gate that keeps a withheld answer inside."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from asktwice.agent.recording import Recorder
from asktwice.agent.redaction import CHECK_FAILED, redact
from asktwice.agent.turns import Turn
from asktwice.errors import InputError
from asktwice.graphs.compiled import Gate, config_of, log_of, method_of
from asktwice.graphs.log import left_to_caller
from asktwice.models.allowance import Allowance
from asktwice.nodes.abstain import worded
from asktwice.nodes.reasons import sentence
from asktwice.state.records import Decision, Fault, Usage
from asktwice.state.schemas import Data
from asktwice.state.task import Task

KEY = "asktwice"


async def check_turn(
    recorder: Recorder,
    turn: Turn,
    *,
    draft: str | None = None,
    choices: Sequence[str] | None = None,
    editable: bool = True,
) -> Decision:
    """The full decision on a turn. Input that the gate refuses makes it an error: a conversation has to go on.

    A draft that is not `editable`, such as JSON, is withheld where it would be trimmed or marked.
    """
    gate = recorder.gate
    if turn.fault:
        decision = failure(gate, turn, turn.fault)
    else:
        # The gate's state holds the draft. On a thread of its own it is no subgraph of the host's, so it stays out of
        # the host's checkpoints and state streams. Callbacks and tags are still inherited.
        config: RunnableConfig = {"configurable": {"thread_id": str(uuid4())}}
        given: Any = {"question": turn.question, "draft": draft, "choices": choices, "context": turn.context}
        try:
            with left_to_caller(log_of(gate)):
                output = await gate.ainvoke(given, config)
        except InputError as error:
            decision = failure(gate, turn, Fault(kind="input", message=str(error)))
        else:
            decision = Decision.model_validate(output["decision"])
            for call in turn.calls:
                decision.usage.add(call)
            if decision.status == "error":
                decision.text = CHECK_FAILED
            elif is_edited(decision) and not editable:
                await _withhold(gate, decision)
    decision.draft = decision.draft or draft or None
    await recorder.decided(decision, Task(choices=list(choices or ()), context=turn.context))
    return decision


def is_edited(decision: Decision) -> bool:
    return decision.status == "answered" and decision.answer != decision.draft


async def _withhold(gate: Gate, decision: Decision) -> None:
    objections = [signal.detail for signal in decision.signals if signal.objects]
    decision.reason = sentence([*objections, "structured output cannot be trimmed or marked"])
    decision.status, decision.answer, decision.trimmed = "abstained", None, False
    decision.text = config_of(gate).options.abstain_message
    await worded(decision, config_of(gate).abstain_message)


def failure(gate: Gate, turn: Turn, fault: Fault) -> Decision:
    return Decision(
        status="error",
        text=f"{CHECK_FAILED} {fault.message}" if fault.kind == "input" else CHECK_FAILED,
        reason=sentence([fault.text]),
        fault=Fault(kind=fault.kind, message=sentence([fault.message])),
        usage=Usage.of(turn.calls),
        question=turn.question,
        model=config_of(gate).model.name,
        method=method_of(gate).name,
    ).stamp(Allowance.current().seconds)


def reply_of(decision: Decision) -> AIMessage:
    return AIMessage(decision.text, id=str(uuid4()), response_metadata={KEY: redact(decision)})


def unchecked(reason: str, **more: str) -> Data:
    """The metadata of a reply that the gate did not see."""
    return {KEY: {"status": "unchecked", "reason": reason, **more}}
