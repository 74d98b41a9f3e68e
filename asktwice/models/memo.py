"""Calls that are made before they are needed. The same request, made later, takes up the call and sends nothing."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from asktwice.state.records import Call

T = TypeVar("T")

_current: ContextVar[tuple["Memo", bool] | None] = ContextVar("memo", default=None)


class Memo:
    def __init__(self) -> None:
        self.calls: defaultdict[Hashable, list[asyncio.Task[Any]]] = defaultdict(list)
        self.is_filling = True

    @contextmanager
    def in_force(self, *, early: bool) -> Iterator[None]:
        """What is called `early` is kept, and outlives the code that called it."""
        token = _current.set((self, early))
        try:
            yield
        finally:
            _current.reset(token)

    def cancel(self) -> None:
        """End the calls in flight, from any thread."""
        self.is_filling = False
        for task in self._tasks():
            if not task.done() and not task.get_loop().is_closed():
                task.get_loop().call_soon_threadsafe(task.cancel)

    def _tasks(self) -> list[asyncio.Task[Any]]:
        return [task for tasks in list(self.calls.values()) for task in tasks]


async def once(key: Hashable, send: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Outside a memo, this only sends. A failure is taken up as a reply is, since it has had its retries."""
    memo, early = _current.get() or (None, False)
    if memo and early:
        if not memo.is_filling:
            raise asyncio.CancelledError
        memo.calls[key].append(task := asyncio.create_task(send()))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # Nobody may ever ask for it.
        return await asyncio.shield(task)
    while memo and memo.calls.get(key):
        task = memo.calls[key].pop(0)
        is_live = not task.cancelling() and task.get_loop() is asyncio.get_running_loop()
        if not task.cancelled() and (task.done() or is_live):
            return await task
    return await send()


def unused() -> list[Call]:
    """Cancel what nobody took up, and give the replies that were paid for all the same."""
    memo, _ = _current.get() or (Memo(), False)
    memo.cancel()
    results = [task.result() for task in memo._tasks() if task.done() and not task.cancelled() and not task.exception()]
    return [each for each in results if isinstance(each, Call)]
