"""Bounds a model's calls in flight and per minute, and backs off under 429s. For use on one event loop."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from asktwice.models.budget import Budget


class Limiter:
    """The limit falls by a third on a 429 and climbs by one for each `limit` successes, up to the ceiling."""

    def __init__(self, ceiling: int, per_minute: float | None = None, budget: Budget | None = None) -> None:
        self._interval = 60 / per_minute if per_minute else 0
        self._budget = budget or Budget()
        self._next_start = 0.0
        self._pacing = asyncio.Lock()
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
            if self._interval:
                await self._pace()
            self._budget.admit()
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

    async def _pace(self) -> None:
        """Even spacing, since providers also enforce a minute's limit over shorter spans."""
        async with self._pacing:
            if not self._budget.reached:
                await asyncio.sleep(self._next_start - time.monotonic())
            self._next_start = time.monotonic() + self._interval

    def _admit(self) -> None:
        while self._waiting and self._in_flight < int(self.limit):
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self._in_flight += 1
                turn.set_result(None)
