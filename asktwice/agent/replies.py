"""Reads an agent's call of its model: the conversation that the model saw, and its final answer."""

import json
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from asktwice.agent.messages import SYSTEM, speaker
from asktwice.state.schemas import Data


class Conversation(BaseCallbackHandler):
    """A request's messages, with the system prompt that is sent in the end: inner middleware may add documents."""

    run_inline = True

    def __init__(self, request: ModelRequest[Any]) -> None:
        tools = {None, *(getattr(tool, "name", None) for tool in request.tools)}
        # Structured output is acknowledged, or complained of, in the name of a tool that does not exist.
        self.messages: list[BaseMessage] = [request.system_message] if request.system_message else []
        self.messages += [
            each
            for each in request.messages
            if not (request.response_format and isinstance(each, ToolMessage) and each.name not in tools)
        ]
        self._last = [each.content for each in request.messages[-1:]]

    def on_chat_model_start(self, serialized: Data, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        # A call that ends otherwise is not the agent's, and its prompt may hold the draft.
        if [each.content for each in messages[0][-1:]] == self._last:
            prompt = [each for each in messages[0] if speaker(each) == SYSTEM]
            self.messages = [*prompt, *(each for each in self.messages if not prompt or speaker(each) != SYSTEM)]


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
