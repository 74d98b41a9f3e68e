"""Calls between two processes, in both directions, as batches of messages that something else carries."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from asktwice.errors import AskTwiceError


class Lost(Exception):
    """The other end is gone."""


class Message(NamedTuple):
    """A call of `handler` with `value` as its arguments; or, with no handler, the result of call `number`."""

    number: int
    handler: str | None
    value: Any


class Channel:
    """One end. For use on one event loop."""

    def __init__(self, handlers: Mapping[str, Callable[..., Awaitable[Any]]]) -> None:
        self._handlers = handlers
        self._numbers = count()
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._serving: set[asyncio.Task[None]] = set()
        self._outbox: list[Message] = []
        self._filled = asyncio.Event()
        self._lost = False

    @property
    def load(self) -> int:
        """The calls that the other end has yet to answer."""
        return len(self._asked)

    def tell(self, handler: str, *arguments: Any) -> int:
        """Start a call at the other end, and do not wait for it."""
        self._post(Message(number := next(self._numbers), handler, arguments))
        return number

    async def ask(self, handler: str, *arguments: Any) -> Any:
        """What the other end's handler returns or raises."""
        if self._lost:
            raise Lost
        number = self.tell(handler, *arguments)
        self._asked[number] = asyncio.get_running_loop().create_future()
        try:
            result = await self._asked[number]
        finally:
            del self._asked[number]
        if isinstance(result, Exception):
            raise result
        return result

    async def take(self, patience: float) -> list[Message]:
        """The messages to carry over, as soon as there is one; none after `patience` seconds."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._filled.wait(), patience)
        batch, self._outbox = self._outbox, []
        self._filled.clear()
        return batch

    def deliver(self, batch: list[Message]) -> None:
        for message in batch:
            if message.handler:
                task = asyncio.create_task(self._serve(message.number, message.handler, message.value))
                self._serving.add(task)
                task.add_done_callback(self._serving.discard)
            elif (asked := self._asked.get(message.number)) and not asked.done():
                asked.set_result(message.value)

    def lose(self) -> None:
        """Fail what this end has asked. What it is serving goes on, since a call may be paid for already."""
        self._lost = True
        self.deliver([Message(number, None, Lost()) for number in self._asked])

    def cancel(self) -> None:
        for task in self._serving:
            task.cancel()

    async def _serve(self, number: int, handler: str, arguments: tuple[Any, ...]) -> None:
        try:
            result = await self._handlers[handler](*arguments)
        except AskTwiceError as error:
            result = error
        except Exception as error:  # A client's own exception may hold a key, or fail to pickle.
            result = RuntimeError(f"{handler} failed on a cluster with {type(error).__name__}")
        self._post(Message(number, None, result))

    def _post(self, message: Message) -> None:
        self._outbox.append(message)
        self._filled.set()
