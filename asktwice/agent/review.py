"""Holds withheld replies in the agent's state while a person rules on them."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, messages_from_dict, messages_to_dict
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import interrupt

from asktwice.agent.checking import KEY
from asktwice.agent.redaction import redact
from asktwice.agent.replies import marked
from asktwice.state.events import Event
from asktwice.state.records import Decision
from asktwice.state.schemas import Data

HELD = "asktwice_held"
HOW_TO_RESUME = 'Resume with "approve", "reject", or {"text": "your own reply"}.'


def waiting(state: Mapping[str, Any]) -> list[Data]:
    """Oldest first. The first release kept one, and no list."""
    held = state.get(HELD) or []
    return held if isinstance(held, list) else [held]


def hold(state: Mapping[str, Any], response: ModelResponse[Any], decision: Decision, stand_in: AIMessage) -> Data:
    """As dicts, since LangGraph puts any message that a node returns on the `messages` stream."""
    messages, structured = messages_to_dict(response.result), response.structured_response
    held = {"decision": decision.model_dump(), "messages": messages, "structured": structured, "stand_in": stand_in.id}
    return {HELD: [*waiting(state), held]}


def review(state: Mapping[str, Any]) -> tuple[Data, list[Event]]:
    """Interrupt for each reply that waits, and return the update that carries out the rulings.

    LangGraph drops an interrupt when the user writes again. The reply is still held, so it is asked about here anew.
    """
    messages: list[BaseMessage] = list(state["messages"])
    update: Data = {HELD: None}
    events = []
    for held in waiting(state):
        event = _ruling(held["decision"])
        events.append(event)
        # A stand-in may have been summarised away since. Then what a person releases goes last.
        at = next((at for at, each in enumerate(messages) if each.id == held["stand_in"]), len(messages))
        if event.status == "approved":
            response = ModelResponse(messages_from_dict(held["messages"]), held["structured"])
        elif event.status == "edited":  # A new id, because the stream sends each id once.
            copied = {
                name: getattr(each, name) for each in messages[at : at + 1] for name in ("name", "usage_metadata")
            }
            response = ModelResponse([AIMessage(event.draft or "", id=str(uuid4()), **copied)])
        else:
            response = ModelResponse(messages[at : at + 1])
        if response.structured_response is not None and held["stand_in"] == state["messages"][-1].id:
            update["structured_response"] = response.structured_response
        before = messages[at].response_metadata.get(KEY) if at < len(messages) else None
        metadata = {KEY: {**(before or redact(held["decision"])), "review": event.status}}
        messages[at : at + 1] = marked(response, metadata).result
    if [each["stand_in"] for each in waiting(state)] != [last := state["messages"][-1].id]:
        # No update can put a message between two others.
        return {**update, "messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *messages]}, events
    removed = [] if messages[-1].id == last else [RemoveMessage(id=last)]
    return {**update, "messages": [*removed, *messages[len(state["messages"]) - 1 :]]}, events


def _ruling(decision: Data) -> Event:
    request = {"decision": decision, "resume": HOW_TO_RESUME}
    ruling = interrupt(request)
    while ruling not in ("approve", "reject") and not _own_text(ruling):
        ruling = interrupt({**request, "resume": f"That is no ruling. {HOW_TO_RESUME}"})
    now = datetime.now(UTC)
    waited = now - datetime.fromisoformat(decision.get("time") or now.isoformat())
    return Event(
        status="edited" if _own_text(ruling) else "approved" if ruling == "approve" else "rejected",
        draft=ruling["text"] if _own_text(ruling) else None,
        about=decision.get("id"),
        seconds=round(waited.total_seconds(), 3),
    )


def _own_text(ruling: object) -> bool:
    return isinstance(ruling, dict) and isinstance(ruling.get("text"), str) and bool(ruling["text"].strip())
