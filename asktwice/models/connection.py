"""Carries a call to a chat model from whichever process, thread or event loop the caller is on."""

import asyncio
import os
import threading
import weakref
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel, SimpleChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig

from asktwice.models.bridge import caller_blocks, in_pool
from asktwice.models.local import LocalChatModel
from asktwice.models.twins import Twins
from asktwice.models.wire import given_up, too_large_in


@dataclass
class _Line:
    """What one event loop of one process calls a model through."""

    chat: BaseChatModel
    twins: Twins
    closer: AsyncIterator[None]
    copies: dict[str, BaseChatModel] = field(default_factory=dict)


class Connection:
    """Never changes the chat model that it is given, nor uses its connections: calls go through copies.

    `reconnect` makes a fresh chat model, for a named model whose HTTP clients `Twins` does not know.
    """

    def __init__(self, chat: BaseChatModel, reconnect: Callable[[], BaseChatModel] | None = None) -> None:
        self.chat, self._reconnect = chat, reconnect
        self._lines: dict[tuple[int, asyncio.AbstractEventLoop], _Line] = {}
        # Held from outside, so that the garbage collector never closes their sockets first. The loop would then stop
        # reading from whichever new connections had been given the same descriptors.
        weakref.finalize(self, self._lines.clear).atexit = False
        self._only_blocks, self._alike = _apis(type(chat))

    async def send(
        self, messages: list[BaseMessage], config: RunnableConfig, fields: dict[str, Any], extra: dict[str, Any]
    ) -> AIMessage:
        """`fields` are set on the chat model's copy, and `extra` is passed with the call."""
        line = await self._line()
        chat = self._copy(line, fields) if fields or line.twins else line.chat
        # An async call needs no thread, and a timeout ends it. But where the caller's own code or HTTP client would
        # run, they get the API that they called.
        either = self._alike and (self._reconnect or line.twins.standard or isinstance(chat, LocalChatModel))
        try:
            if self._only_blocks or (caller_blocks.get() and not either):
                return await _invoke_in_thread(chat, messages, config, extra)
            return await chat.ainvoke(messages, config, **extra)
        except Exception as error:
            # Anthropic's SDK, for one, reports whatever is raised inside its HTTP client as a broken connection.
            if refusal := too_large_in(error):
                raise refusal from None
            raise

    def _copy(self, line: _Line, fields: dict[str, Any]) -> BaseChatModel:
        """A copy of our own model is kept, since LangChain serialises each new one. A caller's object may change."""
        key = repr(fields)
        if key not in line.copies or self._reconnect is None:
            streams = "streaming" in type(line.chat).model_fields
            unstreamed = {"disable_streaming": True} | ({"streaming": False} if streams else {})
            line.copies[key] = line.chat.model_copy(update=fields | unstreamed)
            line.twins.put_into(line.copies[key])
        return line.copies[key]

    async def _line(self) -> _Line:
        """Needs no lock, since only a loop's own thread adds its line."""
        key = os.getpid(), asyncio.get_running_loop()
        if key not in self._lines:
            for old in self._lines.copy():
                if old[1].is_closed():
                    self._lines.pop(old, None)
            twins = Twins(self.chat)
            chat = self._reconnect() if self._reconnect and not twins else self.chat
            self._lines[key] = _Line(chat, twins, closer := _close_with_loop(twins))
            await anext(closer)
        return self._lines[key]


def _apis(model: type[BaseChatModel]) -> tuple[bool, bool]:
    """Whether a class can only block, and whether its two APIs are alike: a subclass may override just one."""

    def owner(*names: str) -> type:
        return next(each for each in model.__mro__ if any(name in vars(each) for name in names))

    blocking, awaiting = owner("invoke", "generate", "_generate"), owner("ainvoke", "agenerate", "_agenerate")
    return awaiting in (BaseChatModel, SimpleChatModel), blocking is awaiting


async def _invoke_in_thread(
    chat: BaseChatModel, messages: list[BaseMessage], config: RunnableConfig, extra: dict[str, Any]
) -> AIMessage:
    ended = threading.Event()

    def invoke() -> AIMessage:
        given_up.set(ended)
        return chat.invoke(messages, config, **extra)

    try:
        return await in_pool(type(chat), invoke)
    finally:
        ended.set()


async def _close_with_loop(twins: Twins) -> AsyncIterator[None]:
    """Once started, closes the connections when its loop shuts down or nothing holds this any more.

    Left to the garbage collector, they would be closed on some later loop, which fails and prints a traceback.
    """
    try:
        yield
    finally:
        await twins.close()
