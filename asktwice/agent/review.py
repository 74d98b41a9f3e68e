"""Holds a withheld reply in the agent's state while a person rules on it."""

from typing import Any
from uuid import uuid4

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, RemoveMessage, messages_from_dict, messages_to_dict
from langgraph.types import interrupt

from asktwice.agent.checking import KEY
from asktwice.agent.replies import marked
from asktwice.state.records import Decision
from asktwice.state.schemas import Data

HOW_TO_RESUME = 'Resume with "approve", "reject", or {"text": "your own reply"}.'


def hold(response: ModelResponse[Any], decision: Decision) -> Data:
    """As dicts, since LangGraph puts any message that a node returns on the `messages` stream."""
    return {
        "decision": decision.model_dump(),
        "messages": messages_to_dict(response.result),
        "structured": response.structured_response,
    }


def review(held: Data, stand_in: AIMessage) -> Data:
    """Interrupt, and return the update that carries out the ruling. `stand_in` is the reply that withholds."""
    request = {"decision": held["decision"], "resume": HOW_TO_RESUME}
    ruling = interrupt(request)
    while ruling not in ("approve", "reject") and not _own_text(ruling):
        ruling = interrupt({**request, "resume": f"That is no ruling. {HOW_TO_RESUME}"})
    outcome = "edited" if _own_text(ruling) else "approved" if ruling == "approve" else "rejected"
    metadata = {KEY: {**stand_in.response_metadata[KEY], "review": outcome}}
    if outcome == "rejected":
        return {"messages": marked(ModelResponse([stand_in]), metadata).result}
    if outcome == "approved":
        response = ModelResponse(messages_from_dict(held["messages"]), held["structured"])
    else:
        # A new id, because the stream sends each id once.
        response = ModelResponse([stand_in.model_copy(update={"content": ruling["text"], "id": str(uuid4())})])
    update: Data = {"messages": [RemoveMessage(id=str(stand_in.id)), *marked(response, metadata).result]}
    if response.structured_response is not None:
        update["structured_response"] = response.structured_response
    return update


def _own_text(ruling: object) -> bool:
    return isinstance(ruling, dict) and isinstance(ruling.get("text"), str) and bool(ruling["text"].strip())
