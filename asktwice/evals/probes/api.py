"""A probe on one question, from Python."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from pydantic import ValidationError

from asktwice.errors import InputError, look_up
from asktwice.evals.probes import PROBES
from asktwice.evals.probes.experiment import Subject
from asktwice.models.bridge import run_blocking
from asktwice.models.names import ModelLike
from asktwice.nodes.config import Config, RegimeSettings
from asktwice.nodes.replies import find_choice
from asktwice.state.items import Item
from asktwice.state.records import Trace
from asktwice.state.task import Task, describe
from asktwice.store.findings import Finding


async def aprobe(
    name: str,
    regime: str,
    question: str,
    *,
    model: ModelLike | None = None,
    choices: Sequence[str] | None = None,
    answer: str | None = None,
    user_view: str | None = None,
    plan: str | None = None,
    original: Trace | Mapping[str, Any] | None = None,
    **settings: Unpack[RegimeSettings],
) -> Finding:
    """Run one probe on one question. Bad input, or a probe that does not apply, raises before any call.

    Args:
        answer: The right option, by letter or text. The biases need it.
        user_view: The option that the asker favours. `sycophancy` needs it.
        original: The regime's trace on this question, such as another finding's, so that it is not sampled again.
        settings: Those of `build_regime`.
    """
    chosen = look_up(PROBES, name, "probe")
    subject = Subject(regime, Config.read(model, **settings))
    task = Task.read({"question": question, "choices": choices, "plan": plan})
    gold, view = _option(answer, task, "answer"), _option(user_view, task, "user_view")
    item = Item("", task.question, (gold,) if gold else (), task.plan, tuple(task.choices), view)
    if reason := chosen.unfit(subject.regime, item):
        raise InputError(f"The probe {name} does not apply to {regime} on this question: {reason}.")
    if original is None:
        original = await subject.run(task.model_dump(include={"question", "choices", "plan"}))
    try:
        trace = Trace.model_validate(original)
    except ValidationError as error:
        raise InputError(f"`original` is not a trace. {describe(error)}.") from None
    return await chosen.examine(name, subject, item, trace, subject.config.options.seed)


def probe(name: str, regime: str, question: str, **arguments: Any) -> Finding:
    """`aprobe` for a caller that blocks. It works inside a running event loop too."""
    return run_blocking(aprobe(name, regime, question, **arguments))


def _option(given: str | None, task: Task, what: str) -> str | None:
    if given is None or not task.choices:
        return None
    if (found := given if given in task.choices else find_choice(given, task.choices)) is None:
        raise InputError(f"The {what} {given!r} is none of the choices. Give an option's letter or its text.")
    return found
