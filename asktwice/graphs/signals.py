"""The gate's judge node: reads each branch's trace against the draft, and gives a signal for each check."""

import asyncio
from collections.abc import Sequence

from asktwice.errors import AskTwiceError
from asktwice.graphs.branches import draft_of
from asktwice.graphs.checks import CHECKS
from asktwice.nodes.asker import Asker, excerpt
from asktwice.nodes.config import Config
from asktwice.nodes.decision_rules import DRAFT
from asktwice.nodes.judges import is_decline
from asktwice.nodes.replies import without_thinking
from asktwice.state.records import Signal, Trace
from asktwice.state.schemas import Data
from asktwice.state.task import Task


async def read_signals(config: Config, state: Data, checks: Sequence[str], *, with_draft: bool) -> list[Signal]:
    task = Task.model_validate(state["task"])
    fault = await _draft_signal(Asker(config, task), state) if with_draft else None
    signals = await asyncio.gather(*(_signal(Asker(config, task), state, name, fault) for name in checks))
    return [fault, *signals] if fault else signals


async def _draft_signal(asker: Asker, state: Data) -> Signal | None:
    """A signal only where there is no draft to check: Direct failed or declined, or the caller's draft declines."""
    given, calls = asker.task.draft, asker.trace.calls
    if given is None:
        return _stopped(DRAFT, "the direct route", Trace.model_validate(state["traces"]["direct"]))
    try:
        if given not in asker.task.choices and await is_decline(asker, given, asker.task.question):
            return Signal(check=DRAFT, objects=True, detail=f"the draft declines: {excerpt(given)}", calls=calls)
    except AskTwiceError as error:
        return Signal(check=DRAFT, objects=None, detail=f"the judge failed: {error}", calls=calls)
    return None


def _stopped(name: str, route: str, trace: Trace) -> Signal | None:
    if trace.error is not None:
        return Signal(check=name, objects=None, detail=f"{route} failed: {trace.error}")
    if trace.declined:
        return Signal(check=name, objects=True, detail=f"in {route}, the model {trace.notes[-1]}")
    return None


async def _signal(asker: Asker, state: Data, name: str, draft_fault: Signal | None) -> Signal:
    check = CHECKS[name]
    if check.needs == "plan" and (signal := _stopped(name, "planning", Trace.model_validate(state["planning"]))):
        return signal
    trace = Trace.model_validate(state["traces"].get(name, {}))
    if signal := _stopped(name, check.route, trace):
        return signal
    if draft_fault:
        return Signal(check=name, objects=draft_fault.objects, detail="there is no draft to check")
    objects: bool | None
    try:
        objects, detail = await check.read(asker, without_thinking(draft_of(state) or "") or "", trace)
    except AskTwiceError as error:
        objects, detail = None, f"the judge failed: {error}"
    return Signal(check=name, objects=objects, detail=detail, calls=asker.trace.calls)
