"""Reads and marks what an agent's model replied."""

import json
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, ToolMessage

from asktwice.state.schemas import Data


def reply_in(response: ModelResponse[Any]) -> AIMessage | None:
    return next((message for message in reversed(response.result) if isinstance(message, AIMessage)), None)


def draft_in(response: ModelResponse[Any], reply: AIMessage) -> str | None:
    """The final answer as text, or None for a step on the way to it. Structured output may come as a tool call."""
    if not (reply.tool_calls or reply.invalid_tool_calls):
        return str(reply.text)
    answered = {message.tool_call_id for message in response.result if isinstance(message, ToolMessage)}
    fields = [call["args"] for call in reply.tool_calls if call["id"] in answered]
    if response.structured_response is None or not fields:
        return None
    return json.dumps(fields[0], ensure_ascii=False)


def marked(response: ModelResponse[Any], metadata: Data, note: str = "") -> ModelResponse[Any]:
    """A copy whose reply has the metadata, and the note after its text."""
    reply = reply_in(response)
    if reply is None:
        return response
    content = reply.content
    if note:
        note = f"\n\n{note}" if reply.text else note
        content = content + note if isinstance(content, str) else [*content, {"type": "text", "text": note}]
    copy = reply.model_copy(update={"content": content, "response_metadata": {**reply.response_metadata, **metadata}})
    return with_reply(response, copy)


def with_reply(response: ModelResponse[Any], new: AIMessage) -> ModelResponse[Any]:
    reply = reply_in(response)
    return ModelResponse([new if each is reply else each for each in response.result], response.structured_response)
