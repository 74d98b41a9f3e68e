"""What one decision may take, in seconds and in dollars. Every node finds it in a context variable."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from asktwice.errors import CallError
from asktwice.models.budget import Budget
from asktwice.state.options import Limits
from asktwice.state.records import Call

_current: ContextVar["Allowance | None"] = ContextVar("allowance", default=None)


@dataclass(eq=False)
class Allowance:
    """`worked` has, for each check, when its work began and ended, in nanoseconds since the epoch.

    `decision_id` is given where a reply has already gone out under it.
    """

    limits: Limits = field(default_factory=Limits)
    began: float = field(default_factory=time.monotonic)
    worked: dict[str, tuple[int, int]] = field(default_factory=dict)
    decision_id: str | None = None

    def __post_init__(self) -> None:
        self._budget = Budget(max_cost=self.limits.max_cost)
        self._in_flight: dict[asyncio.Timeout, asyncio.AbstractEventLoop] = {}

    @classmethod
    def current(cls) -> "Allowance":
        """Outside a gate there is no limit."""
        return _current.get() or cls()

    @classmethod
    def under(cls, limits: Limits) -> "Allowance":
        """A new one, unless the caller has opened one with this gate's own limits, to cover what it does before."""
        opened = _current.get()
        return opened if opened and opened.limits is limits else cls(limits)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    @contextmanager
    def in_force(self) -> Iterator["Allowance"]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)

    @asynccontextmanager
    async def work(self, check: str = "") -> AsyncIterator[None]:
        """Cancels what it holds at the deadline, with a CallError. Work that never waits still ends after that."""
        deadline, began = self.limits.deadline, self.worked.get(check, (time.time_ns(),))[0]
        try:
            async with asyncio.timeout(None if deadline is None else deadline - self.seconds) as timer:
                yield
        except TimeoutError:
            if not timer.expired():
                raise
            raise self._late() from None
        finally:
            self.worked[check] = began, time.time_ns()

    async def spend(self, send: Callable[[], Coroutine[Any, Any, Call]]) -> Call:
        """Make a call, unless a limit has been passed. The reply that reaches the budget cancels those in flight."""
        if self.limits.deadline is not None and self.seconds >= self.limits.deadline:
            raise self._late()
        try:
            async with self.work(), asyncio.timeout(None) as switch:
                self._in_flight[switch] = asyncio.get_running_loop()
                try:
                    if self._budget.is_spent():
                        raise TimeoutError
                    call = await send()
                finally:
                    del self._in_flight[switch]
        except TimeoutError:
            if not self._budget.reached:
                raise
            raise CallError(self._budget.reached, None, "budget") from None
        self._budget.paid.add(call)
        if self._budget.is_spent():
            for other, loop in list(self._in_flight.items()):
                loop.call_soon_threadsafe(self._cancel, other)
        return call

    def _cancel(self, switch: asyncio.Timeout) -> None:
        if switch in self._in_flight and not switch.expired():
            switch.reschedule(0)

    def _late(self) -> CallError:
        return CallError(f"the deadline of {self.limits.deadline:g} s passed", None, "deadline")
