"""Pays for each distinct request once. The grid uses it, with its store as the memory."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from asktwice.models.request import Request
from asktwice.state.records import Call


class Replies(Protocol):
    """Where replies are kept."""

    def get_reply(self, key: str) -> Call | None: ...

    def put_reply(self, key: str, request: Request, call: Call) -> None: ...

    def reject_reply(self, key: str) -> None:
        """The reply could not be used. It still serves this run, but a later run must ask again."""


def key_of(endpoint: str, request: Request) -> str:
    """A digest of the model, its endpoint, the decoding settings, the sample's number and the prompt."""
    settings = (request.temperature, request.top_p, request.sample, request.max_tokens, request.stop)
    # The effort counts only where it is set, so that the keys in released stores stay valid.
    effort = [request.reasoning_effort] if request.reasoning_effort else []
    return hashlib.sha256(json.dumps([endpoint, settings, request.messages, *effort]).encode()).hexdigest()


class Cache:
    """Serves a known reply, and lets identical requests in flight share one call. For use on one event loop."""

    def __init__(self, replies: Replies) -> None:
        self._replies = replies
        self._in_flight: dict[str, asyncio.Task[Call]] = {}

    async def fetch(self, key: str, request: Request, send: Callable[[], Coroutine[Any, Any, Call]]) -> Call:
        if key not in self._in_flight:
            if known := self._replies.get_reply(key):
                return known
            self._in_flight[key] = asyncio.create_task(self._keep(key, request, send))
        return await self._in_flight[key]

    def reject(self, key: str) -> None:
        self._replies.reject_reply(key)

    async def _keep(self, key: str, request: Request, send: Callable[[], Coroutine[Any, Any, Call]]) -> Call:
        try:
            call = await send()
            self._replies.put_reply(key, request, call)
            return call
        finally:
            del self._in_flight[key]
