"""The one place that calls a model: with a deadline, retries and a count of what it used."""

import asyncio
import random
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage

from asktwice.errors import AskTwiceError
from asktwice.models.bridge import in_thread
from asktwice.models.cache import Cache, key_of
from asktwice.models.client import Client, finish_of
from asktwice.models.defaults import HOSTED, Defaults
from asktwice.models.failures import CallError, Failure, diagnose
from asktwice.models.limiter import Limiter
from asktwice.models.prices import Price
from asktwice.models.request import Request
from asktwice.models.secrets import redact
from asktwice.state.records import Call

MAX_REPLY_CHARS = 200_000
LONGEST_WAIT = 120.0
FIRST_WAIT = 0.5
# While a batch is moving, a 429 only means "slow down", so it does not use up a call's retries.
MAX_THROTTLES = 50


@dataclass(eq=False)
class Model:
    """A chat model under a name that is safe to print. `endpoint` identifies it in a cache.

    `fatal` is set by a failure that every call would meet: a wrong key, an unknown model, a spent quota.
    """

    name: str
    endpoint: str
    client: Client = field(repr=False)
    defaults: Defaults = HOSTED
    price: Price | None = None
    secrets: tuple[str, ...] = field(default=(), repr=False)
    prepare: Callable[[], None] | None = None
    cache: Cache | None = None
    limiter: Limiter | None = None
    fatal: str | None = None

    async def call(self, request: Request, *, timeout: float | None, retries: int) -> Call:
        """The model's reply, or a CallError. The timeout is for each attempt, and starts when it is sent."""
        if self.cache is None:
            return await self._persist(request, timeout, retries)
        key = key_of(self.endpoint, request)
        return await self.cache.fetch(key, request, lambda: self._persist(request, timeout, retries))

    def reject(self, request: Request) -> None:
        """Mark a reply as unusable, so that a rerun asks again."""
        if self.cache:
            self.cache.replies.reject_reply(key_of(self.endpoint, request))

    async def _persist(self, request: Request, timeout: float | None, retries: int) -> Call:
        await self._get_ready()
        failures: list[Failure] = []
        throttles = 0
        successes = self._successes()
        while True:
            settings = self.client.settings(request)
            outcome = await self._attempt(request, settings, timeout or self.defaults.timeout)
            if isinstance(outcome, Call):
                return outcome
            if outcome.kind == "rejected" and self.client.drop_refused(settings, outcome.said):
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

    async def _attempt(self, request: Request, settings: dict[str, Any], timeout: float) -> Call | Failure:
        async with self.limiter.slot() if self.limiter else nullcontext():
            try:
                async with asyncio.timeout(timeout):
                    message = await self.client.send(request, settings)
            except Exception as error:
                failure = diagnose(error)
                if self.limiter and failure.kind == "throttled":
                    self.limiter.throttled()
                return failure
            if self.limiter:
                self.limiter.succeeded()
        if len(message.text) > MAX_REPLY_CHARS:
            return Failure("rejected", f"sent a reply of more than {MAX_REPLY_CHARS:,} characters, which is the limit")
        return self._record(request, message, greedy=settings.get("temperature") == 0)

    async def _get_ready(self) -> None:
        """Download and load an embedded model before any deadline starts."""
        if self.prepare:
            try:
                await in_thread(self.prepare)
            except AskTwiceError as error:
                raise self._give_up(Failure("fatal", "could not be loaded", str(error))) from error
            self.prepare = None

    def _successes(self) -> int:
        return self.limiter.successes if self.limiter else 0

    def _give_up(self, failure: Failure) -> CallError:
        said = " ".join(redact(failure.said, self.secrets).split())[:400].rstrip(".")
        message = f"the model {self.name} {failure.cause}" + (f" ({said})" if said else "")
        if failure.kind == "fatal":
            self.fatal = message
        return CallError(message)

    def _record(self, request: Request, message: AIMessage, *, greedy: bool) -> Call:
        usage = message.usage_metadata
        text = message.text or str(message.additional_kwargs.get("refusal") or "")
        return Call(
            purpose=request.purpose,
            model=self.name,
            served_by=redact(str(message.response_metadata.get("model_name") or ""), self.secrets) or None,
            # JSON can carry half of a surrogate pair, which nothing downstream could store or print.
            reply=redact(text.encode(errors="replace").decode(), self.secrets),
            finish=finish_of(message),
            greedy=greedy,
            input_tokens=usage["input_tokens"] if usage else 0,
            output_tokens=usage["output_tokens"] if usage else 0,
            cost=self.price(usage["input_tokens"], usage["output_tokens"]) if self.price and usage else None,
        )
