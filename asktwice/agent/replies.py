"""Reads an agent's turn: what its final answer is, and whether a closed-book check applies to it."""

import json
from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from asktwice.state.schemas import Data


def has_tool_results(request: ModelRequest[Any], turn: Sequence[BaseMessage]) -> bool:
    """Whether a tool gave the agent something to answer from.

    A tool that failed did not, nor did a gate that withheld its answer, nor a complaint about structured output.
    """
    tools = {getattr(tool, "name", None) for tool in request.tools}
    return any(
        isinstance(message, ToolMessage)
        and message.status == "success"
        and (message.name is None or message.name in tools)
        and not _is_withheld(message.artifact)
        for message in turn
    )


def _is_withheld(artifact: object) -> bool:
    return isinstance(artifact, dict) and "signals" in artifact and artifact.get("status") in ("abstained", "error")


def used_provider_tool(reply: AIMessage) -> bool:
    """Web search and the like run at the provider, and leave their results inside the reply."""
    return any(block["type"] == "server_tool_result" for block in reply.content_blocks)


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
    return ModelResponse([copy if each is reply else each for each in response.result], response.structured_response)
