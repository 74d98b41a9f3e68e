"""Carries a call to a chat model from whichever event loop or thread the caller is on."""

import asyncio
import threading
import weakref
from collections.abc import AsyncIterator, Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig

from asktwice.models.bridge import caller_blocks, in_thread
from asktwice.models.providers import close_with_loop


class Connection:
    """Never changes the chat model that it is given: each decoding setting gets a copy.

    `reconnect` makes a fresh chat model for each further event loop, since async connections belong to one.
    """

    def __init__(self, chat: BaseChatModel, reconnect: Callable[[], BaseChatModel] | None = None) -> None:
        self.chat, self._reconnect = chat, reconnect
        self._by_loop: dict[asyncio.AbstractEventLoop, tuple[BaseChatModel, AsyncIterator[None]]] = {}
        # Held from outside, so that the garbage collector never closes their sockets first. The loop would then stop
        # reading from whichever new connections had been given the same descriptors.
        weakref.finalize(self, self._by_loop.clear).atexit = False
        self._lock = threading.Lock()
        self._copies: dict[tuple[tuple[str, Any], ...], tuple[BaseChatModel, BaseChatModel]] = {}
        self._fields = type(chat).model_fields

    async def send(
        self, messages: list[BaseMessage], config: RunnableConfig, fields: dict[str, Any], extra: dict[str, Any]
    ) -> AIMessage:
        """`fields` are set on the chat model's copy, and `extra` is passed with the call."""
        chat = self.chat if caller_blocks.get() else await self._for_this_loop()
        if fields:
            chat = self._copy(chat, fields)
        if caller_blocks.get():
            return await in_thread(lambda: chat.invoke(messages, config, **extra))
        return await chat.ainvoke(messages, config, **extra)

    def _copy(self, chat: BaseChatModel, fields: dict[str, Any]) -> BaseChatModel:
        """A copy of our own model is kept, since LangChain serialises each new one. A caller's object may change."""
        key = tuple(fields.items())
        original, copy = self._copies.get(key, (None, chat))
        if original is not chat or self._reconnect is None:
            unstreamed = {"disable_streaming": True} | ({"streaming": False} if "streaming" in self._fields else {})
            copy = chat.model_copy(update=fields | unstreamed)
            self._copies[key] = chat, copy
        return copy

    async def _for_this_loop(self) -> BaseChatModel:
        if self._reconnect is None:
            return self.chat
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            with self._lock:
                chat = self._reconnect() if self._by_loop else self.chat
                for closed in [each for each in self._by_loop if each.is_closed()]:
                    del self._by_loop[closed]
                self._by_loop[loop] = chat, (closer := close_with_loop(chat))
            await anext(closer)
        return self._by_loop[loop][0]
