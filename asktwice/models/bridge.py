"""Lets code that is written once, as coroutines, also serve callers that block.

A blocking caller's coroutine runs on one background event loop, so it works inside a notebook's running loop too.
Its model calls go through the client's blocking API: an async client belongs to the loop that first used it.
"""

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

T = TypeVar("T")

caller_blocks: ContextVar[bool] = ContextVar("caller_blocks", default=False)


@functools.cache
def _background_loop(pid: int) -> asyncio.AbstractEventLoop:
    """One loop for each process: a forked child does not inherit the thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="asktwice", daemon=True).start()
    return loop


def on_background_loop(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(coroutine, _background_loop(os.getpid()))


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Wait for a coroutine, which sees the caller's context variables. Ctrl-C cancels it."""
    context = copy_context()
    context.run(caller_blocks.set, True)
    future = context.run(on_background_loop, coroutine)
    try:
        return future.result()
    finally:
        future.cancel()


async def in_thread(function: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but with no queue to wait in, and a hung call does not hold up the process's exit."""
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(future)
