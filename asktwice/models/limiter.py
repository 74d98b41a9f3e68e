"""Bounds a model's calls in flight, backs off under 429s and recovers by itself. For use on one event loop."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Limiter:
    """The limit falls by a third on a 429 and climbs by one for each `limit` successes, up to the ceiling."""

    def __init__(self, ceiling: int) -> None:
        self.ceiling = ceiling
        self.limit = float(ceiling)
        self.successes = 0
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._in_flight -= 1
                self._admit()

    def succeeded(self) -> None:
        self.successes += 1
        self.limit = min(self.ceiling, self.limit + 1 / self.limit)

    def throttled(self) -> None:
        """Call from inside a slot: the cut is from the calls then in flight, which may be far under the limit."""
        self.limit = max(1.0, min(self.limit, self._in_flight * 2 / 3))

    def _admit(self) -> None:
        while self._waiting and self._in_flight < int(self.limit):
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self._in_flight += 1
                turn.set_result(None)
