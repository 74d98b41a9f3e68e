"""Tells the gate's log and the host's `on_decision` of each turn. Neither can fail a reply, or hold one up for long."""

import asyncio
import inspect
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from asktwice.errors import InputError
from asktwice.graphs.compiled import Gate, log_of
from asktwice.models.bridge import in_pool, on_background_loop
from asktwice.state.events import Event
from asktwice.state.records import Decision
from asktwice.state.task import Task
from asktwice.store.backlog import admit, settle

# Is handed each Decision in full, and with `every_turn` each Event too. It may be a coroutine function.
Listener = Callable[[Any], Any]

# A reply waits this long for a listener, so that a program can read what a quick one collected right after the call.
PATIENCE = 0.1

logger = logging.getLogger("asktwice")


def require_gate(gate: object) -> Gate:
    if not isinstance(gate, Gate):
        raise InputError(f"Expected a gate from build_gate(...), not {type(gate).__name__}.")
    return gate


@dataclass(eq=False)
class Recorder:
    """`actions` says what the host does with each status. No reply waits for a listener whose last call was slow."""

    gate: Gate
    listener: Listener | None = None
    every_turn: bool = False
    actions: Mapping[str, str] = field(default_factory=dict)
    _is_slow: bool = False

    def __post_init__(self) -> None:
        if self.listener is not None and not callable(self.listener):
            raise InputError(f"`on_decision` is a function of a decision, not {type(self.listener).__name__}.")

    async def decided(self, decision: Decision, task: Task) -> None:
        """The cause of an error may quote a reply, so it goes to the logger and not to the conversation."""
        if decision.status == "error":
            logger.warning("The check failed. %s", decision.reason)
        if log := log_of(self.gate):
            action = self.actions.get(decision.status)
            # A draft that would have been trimmed or marked also goes out whole under "pass".
            is_passed = decision.answer not in (None, decision.draft) and self.actions.get("abstained") == "pass"
            log.add_decision(decision, task, "pass" if is_passed else action)
        await self._tell(decision)

    async def note(self, event: Event) -> None:
        if log := log_of(self.gate):
            log.add_event(event)
        if self.every_turn:
            await self._tell(event)

    async def _tell(self, record: Decision | Event) -> None:
        if self.listener is None or not (place := admit("callbacks", self)):
            return
        call = self._call(self.listener, record.model_copy(deep=True), asyncio.get_running_loop(), place)
        running = on_background_loop(call)
        if not self._is_slow:
            await asyncio.wait([asyncio.wrap_future(running)], timeout=PATIENCE)
            self._is_slow = not running.done()

    async def _call(
        self, listener: Listener, record: object, loop: asyncio.AbstractEventLoop, place: Future[None]
    ) -> None:
        """On the background loop, which outlives the caller's. An async listener is sent back to the caller's."""
        start = time.monotonic()
        try:
            if inspect.isawaitable(result := await in_pool(self, lambda: listener(record))):
                loop = loop if loop.is_running() else asyncio.get_running_loop()
                await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_awaited(result), loop))
        except BaseException as error:
            settle(place, error)
        self._is_slow = time.monotonic() - start > PATIENCE
        settle(place)


async def _awaited(result: Awaitable[object]) -> None:
    try:
        await result
    except SystemExit as error:  # It would stop the event loop.
        raise RuntimeError(f"a function raised {error!r}") from error
