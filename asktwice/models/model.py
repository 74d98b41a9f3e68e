"""The one place that calls a model: with a deadline, retries and a count of what it used."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from asktwice.models.cache import Cache, key_of
from asktwice.models.defaults import HOSTED, Defaults
from asktwice.models.failures import CallError, Failure
from asktwice.models.limiter import Limiter
from asktwice.models.prices import Price
from asktwice.models.request import Request
from asktwice.state.records import Call

LONGEST_WAIT = 120.0
FIRST_WAIT = 0.5
# While a batch is moving, a 429 only means "slow down", so it does not use up a call's retries.
MAX_THROTTLES = 50
# This many calls in a row that never reach the server end a batch, as a wrong key does.
MAX_UNREACHED = 20

# One attempt at a request, within a deadline in seconds.
Send = Callable[[Request, float], Awaitable[Call | Failure]]


@dataclass(eq=False)
class Model:
    """A chat model under a name that is safe to print. `endpoint` identifies it in a cache.

    `fatal` is set by a failure that every call would meet: a wrong key, an unknown model, a spent quota.
    """

    name: str
    endpoint: str
    send: Send = field(repr=False)
    defaults: Defaults = HOSTED
    price: Price | None = None
    cache: Cache | None = None
    limiter: Limiter | None = None
    fatal: str | None = None
    _unreached: int = 0

    async def call(self, request: Request, *, timeout: float | None, retries: int) -> Call:
        """The model's reply, or a CallError. The timeout is for each attempt, and starts when it is sent."""
        seconds = timeout or self.defaults.timeout
        if self.cache is None:
            return await self._persist(request, seconds, retries)
        key = key_of(self.endpoint, request)
        return await self.cache.fetch(key, request, lambda: self._persist(request, seconds, retries))

    def reject(self, request: Request) -> None:
        """Mark a reply as unusable, so that a rerun asks again."""
        if self.cache:
            self.cache.reject(key_of(self.endpoint, request))

    async def _persist(self, request: Request, timeout: float, retries: int) -> Call:
        failures: list[Failure] = []
        throttles = 0
        successes = self._successes()
        while True:
            outcome = await self._attempt(request, timeout)
            if isinstance(outcome, Call):
                return self._priced(outcome)
            if outcome.kind == "adjusted":
                continue
            if outcome.kind == "throttled" and self._successes() > successes and throttles < MAX_THROTTLES:
                throttles += 1
            else:
                failures.append(outcome)
            successes = self._successes()
            wait = outcome.retry_after
            if wait is None:
                wait = min(FIRST_WAIT * 2 ** max(len(failures) - 1, 0), 20) * random.uniform(0.5, 1)
            # A second timeout ends the call: each one costs the caller a whole deadline.
            timeouts = sum(failure.kind == "timeout" for failure in failures)
            if outcome.kind in ("fatal", "rejected") or len(failures) > retries or timeouts > 1 or wait > LONGEST_WAIT:
                raise self._give_up(outcome)
            await asyncio.sleep(wait)

    async def _attempt(self, request: Request, timeout: float) -> Call | Failure:
        if self.limiter is None:
            return await self.send(request, timeout)
        async with self.limiter.slot():
            if self.fatal:
                raise CallError(self.fatal)
            outcome = await self.send(request, timeout)
            if isinstance(outcome, Call):
                self.limiter.succeeded()
            elif outcome.kind == "throttled":
                self.limiter.throttled()
            return outcome

    def _successes(self) -> int:
        return self.limiter.successes if self.limiter else 0

    def _give_up(self, failure: Failure) -> CallError:
        message = f"the model {self.name} {failure.cause}" + (f" ({failure.said})" if failure.said else "")
        self._unreached += failure.kind == "unreached"
        if failure.kind == "fatal" or self._unreached >= MAX_UNREACHED:
            self.fatal = message
        return CallError(message)

    def _priced(self, call: Call) -> Call:
        self._unreached = 0
        counted = call.input_tokens or call.output_tokens
        cost = self.price(call.input_tokens, call.output_tokens) if self.price and counted else None
        return call.model_copy(update={"model": self.name, "cost": cost})
