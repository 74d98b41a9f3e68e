"""What a plug-in's function is handed, and how what it returns becomes a signal."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from asktwice.errors import CallError, InputError
from asktwice.models.bridge import call_function
from asktwice.models.request import Request
from asktwice.nodes.answer_subquestion import ask_alone
from asktwice.nodes.asker import Asker, Declined
from asktwice.nodes.judges import Verdict, agree, is_decline
from asktwice.state.records import Signal, Trace
from asktwice.state.task import Task

Outcome = Signal | float | Awaitable[Signal | float]


class Toolkit:
    """The gate's model and judge. Their calls are counted, limited, stored and estimated like the gate's own.

    `trace` is that of the check's route, or else Direct's. It is empty where the caller gave the draft.
    """

    def __init__(self, asker: Asker, trace: Trace) -> None:
        self._asker, self.trace = asker, trace

    async def ask(self, prompt: str, *, temperature: float = 0, sample: int = 0) -> str:
        """The model's reply, without its thinking. Draws of one prompt need different `sample` numbers."""
        options = self._asker.config.options
        turns = (("system", "Follow the user's instructions exactly."), ("user", prompt))
        request = Request("plugin", turns, temperature, None, sample, options.max_tokens, (), options.reasoning_effort)
        return await self._asker.send(request, self._asker.config.model)

    async def answer(self, question: str) -> str | None:
        """The model's short answer, or None where it does not know. It sees this question and the task's context."""
        try:
            answer = await ask_alone(self._asker, question)
        except Declined:
            return None
        return None if await is_decline(self._asker, answer, question) else answer

    async def agree(self, first: str, second: str) -> Verdict:
        """Whether two answers to the task's question mean the same. The result can stand as a bool."""
        return await agree(self._asker, first, second)


class Check(Protocol):
    """A float is the score: 0 for no doubt, 1 for the most. From 0.5 up, the check objects."""

    def __call__(self, task: Task, /) -> Outcome: ...


class CheckWithToolkit(Protocol):
    def __call__(self, task: Task, kit: Toolkit, /) -> Awaitable[Signal | float]: ...


async def disagreement(task: Task, kit: Toolkit) -> Signal:
    """Object when the route gives another answer than the draft (Madhwal et al., section 4.1)."""
    answer = kit.trace.answer or ""
    same, guessed = await kit.agree(answer, task.draft)
    return Signal(
        objects=not same, finding="same" if same else "rival", rival=None if same else answer, guessed=guessed
    )


def takes_toolkit(function: Callable[..., Any]) -> bool:
    """Raises an InputError for a function that could not be called, or could not await the toolkit."""
    signature, name = inspect.signature(function), getattr(function, "__name__", "The function")
    count = next((count for count in (1, 2) if _accepts(signature, count)), None)
    if count is None:
        raise InputError(f"{name} must take a task, and perhaps a toolkit, as in (task, kit), not {signature}.")
    if count == 2 and not any(map(inspect.iscoroutinefunction, (inspect.unwrap(function), type(function).__call__))):
        raise InputError(f"{name} takes a toolkit, whose methods must be awaited. Write it with `async def`.")
    return count == 2


def _accepts(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True


def with_toolkit(function: Callable[..., Any]) -> Callable[[Asker, Trace], Awaitable[Any]]:
    """Each call gets a task of its own, so that a function which changes it harms nothing."""
    wanted = takes_toolkit(function)
    return lambda asker, trace: call_function(function, asker.task.model_copy(), *[Toolkit(asker, trace)][:wanted])


def as_signal(name: str, outcome: object, draft: str) -> Signal:
    if not isinstance(outcome, Signal):
        if not hasattr(outcome, "__float__") or not 0 <= float(outcome) <= 1:
            wrong = f"the {name} check returned neither a Signal nor a number from 0 to 1"
            raise CallError(wrong, repr(outcome)[:200], "plugin")
        outcome = Signal(score=float(outcome))
    if outcome.fault:
        return Signal(fault=outcome.fault)
    if outcome.objects is None:
        raise CallError(f"the {name} check could not tell", outcome.detail or None, "plugin")
    if any(not each.text or each.start < 0 or draft[each.start : each.end] != each.text for each in outcome.claims):
        raise CallError(f"the {name} check gave a claim that is no span of the draft", None, "plugin")
    return outcome if outcome.finding else outcome.model_copy(update={"finding": "score"})
