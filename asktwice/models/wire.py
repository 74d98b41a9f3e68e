"""Ends a call from inside its HTTP client: when the reply is too large, or when nobody waits for it any more.

Everything here suits both httpx and httpx2, whose classes are alike but unrelated.
"""

import math
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from contextvars import ContextVar
from functools import partial
from typing import Any

from asktwice.errors import AskTwiceError

MAX_BODY_BYTES = 10_000_000
# httpx unpacks whatever it has read in one go, so it is handed a compressed body in pieces this small.
_PIECE_BYTES = 256
_POLL_SECONDS = 0.2

given_up: ContextVar[threading.Event] = ContextVar("given_up")


class TooLarge(AskTwiceError):
    """A reply's body is past the limit."""


def too_large_in(error: BaseException) -> TooLarge | None:
    """Looks two wrappers deep: an SDK's and LangChain's."""
    cause = error.__cause__
    return next((each for each in (cause, cause and cause.__cause__) if isinstance(each, TooLarge)), None)


def limit_body(response: Any) -> None:
    """A response hook. It counts the bytes after unpacking, so a small compressed body cannot fill the memory."""
    read = response.iter_bytes

    def counted(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        size = 0
        with closing(read(*args, **kwargs)) as parts:
            for part in parts:
                size = _checked(size + len(part))
                yield part

    response.iter_bytes = counted
    if "content-encoding" in response.headers:
        response.iter_raw = partial(response.iter_raw, chunk_size=_PIECE_BYTES)


async def alimit_body(response: Any) -> None:
    read = response.aiter_bytes

    async def counted(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(read(*args, **kwargs)) as parts:
            async for part in parts:
                size = _checked(size + len(part))
                yield part

    response.aiter_bytes = counted
    if "content-encoding" in response.headers:
        response.aiter_raw = partial(response.aiter_raw, chunk_size=_PIECE_BYTES)


def _checked(size: int) -> int:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"The server's reply has more than {MAX_BODY_BYTES:,} bytes, which is the limit.")
    return size


class Interruptible:
    """Wraps httpcore's blocking network backend, and its streams, since a thread cannot be cancelled from outside."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._inner, name)
        if name in ("connect_tcp", "connect_unix_socket", "start_tls"):
            return lambda *args, **kwargs: Interruptible(found(*args, **kwargs))
        return found

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        _stop_if_given_up()
        self._inner.write(buffer, timeout)

    def read(self, max_bytes: int, timeout: float | None = None) -> Any:
        end = time.monotonic() + (timeout or math.inf)
        while True:
            _stop_if_given_up()
            try:
                return self._inner.read(max_bytes, min(timeout or math.inf, _POLL_SECONDS))
            except Exception as error:
                if type(error).__name__ != "ReadTimeout" or time.monotonic() >= end:
                    raise


def _stop_if_given_up() -> None:
    if (event := given_up.get(None)) and event.is_set():
        raise AskTwiceError("The call was given up.")
