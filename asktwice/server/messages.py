"""Reads a request's messages for the check. The model is sent them as they came."""

import json
from collections.abc import Sequence

from langchain_core.messages import BaseMessage, convert_to_messages

from asktwice.server.wire import Refusal
from asktwice.state.schemas import Data


def read_messages(messages: Sequence[Data]) -> list[BaseMessage]:
    try:
        return convert_to_messages(map(_for_langchain, messages))
    except Exception as error:  # LangChain raises many kinds.
        raise Refusal(400, f"`messages` cannot be read: {str(error).splitlines()[0][:200]}") from None


def _for_langchain(message: Data) -> Data:
    """OpenAI allows more: no `content`, a custom tool, and the older `function_call`, whose name serves as its id."""
    read = {"role": message.get("role"), "content": message.get("content") or "", "name": message.get("name")}
    if read["role"] in ("tool", "function"):
        return read | {"role": "tool", "tool_call_id": message.get("tool_call_id") or read["name"] or ""}
    calls = [(call.get("id"), call.get("function") or call["custom"]) for call in message.get("tool_calls") or ()]
    if older := message.get("function_call"):
        calls.append((older["name"], older))
    return read | {"tool_calls": [{"id": id_, "name": call["name"], "args": _arguments(call)} for id_, call in calls]}


def _arguments(call: Data) -> Data:
    """A model wrote them, so they may be empty or broken JSON."""
    given = call.get("arguments", call.get("input"))
    try:
        return {"input": json.loads(given) if isinstance(given, str) else given}
    except ValueError:
        return {"input": given}
