"""Watches an agent's call of its model: the conversation that the model sees, and the tokens that are held back."""

import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import Any
from uuid import UUID

from langchain.agents.middleware import ModelRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs
from langgraph.graph.message import push_message

from asktwice.agent.messages import SYSTEM, speaker
from asktwice.state.schemas import Data


class Conversation(BaseCallbackHandler):
    """A request's messages, with the system prompt that is sent in the end: inner middleware may add documents.

    `on_start` is called once they are known, in the context of the agent's node.
    """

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
        self.on_start: Callable[[], object] | None = None
        self._last = [each.content for each in request.messages[-1:]]
        self._node, self._lock = copy_context(), threading.Lock()
        self._call: UUID | None = None
        self._held: list[BaseMessage] = []
        # A provider's own tool may yet make the reply one to check.
        self._may_release = not any(isinstance(tool, dict) for tool in request.tools)
        self._is_released = False

    def config(self, *, hold: bool) -> RunnableConfig:
        """Tags are inherited, so a draft that is held stays off the stream even if inner middleware swaps the model."""
        ours: RunnableConfig = {"run_name": "asktwice:draft", "tags": ["nostream"] * hold, "callbacks": [self]}
        return merge_configs(ensure_config(), ours)

    def release(self) -> None:
        """Send the tokens that are held to the `messages` stream, and those that follow as they come."""
        self._is_released = self._may_release
        self._pass_on()

    def on_chat_model_start(self, serialized: Data, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        # A call that ends otherwise is not the agent's, and its prompt may hold the draft.
        if [each.content for each in messages[0][-1:]] != self._last:
            return
        prompt = [each for each in messages[0] if speaker(each) == SYSTEM]
        self.messages = [*prompt, *(each for each in self.messages if not prompt or speaker(each) != SYSTEM)]
        if start := self.on_start:
            self.on_start, self._call = None, kwargs["run_id"]
            self._node.copy().run(start)

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **kwargs: Any) -> None:
        if run_id == self._call and isinstance(chunk, ChatGenerationChunk):
            self._held.append(chunk.message)
            self._pass_on()

    def _pass_on(self) -> None:
        with self._lock:
            while self._is_released and self._held:
                self._node.copy().run(push_message, self._held.pop(0), state_key=None)
