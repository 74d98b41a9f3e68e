"""Estimates a grid's calls by running its real graphs on a sample, with stand-in replies in place of a model.

So shared work, given plans, stored replies and the length of each prompt all count as they will in the run.
"""

from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any

from asktwice.claims import verify_by_rules
from asktwice.errors import InputError
from asktwice.evals.grid.cell import Cell
from asktwice.evals.grid.question import do_job
from asktwice.evals.grid.runner import Runner
from asktwice.models.bridge import run_blocking
from asktwice.models.cache import Cache
from asktwice.models.model import Model
from asktwice.models.request import Request
from asktwice.prompts import load_prompts
from asktwice.prompts.stand_in import stand_in
from asktwice.state.records import Call, Usage
from asktwice.store import Store
from asktwice.store.database import FILE_NAME

_PROMPTS = load_prompts(compact=False, replacements={})

SAMPLE = 20
CHARS_PER_TOKEN = 4
ASSUMPTIONS = (
    f"Estimated by running the graphs on up to {SAMPLE} questions a line, with stored replies where there are some and "
    f"stand-ins for the rest: two-step plans, short answers that need the judge, {CHARS_PER_TOKEN} characters a token, "
    "list prices. Retries, tiebreaks and a reasoning model's hidden tokens come on top."
)


@dataclass(frozen=True)
class Estimate:
    """What is left to pay for one model on one dataset, its judge and planner included. `cost` is None if unknown."""

    model: str
    dataset: str
    questions: int
    to_do: int
    probes: int
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    variant: str


def estimate_calls(runner: Runner, folder: str | Path | None) -> list[Estimate]:
    """Makes no call and changes no file."""
    path = None if folder is None else Path(folder).expanduser()
    if path and path.is_file():
        raise InputError(f"Cannot keep a run in {path}: it is a file. Name another folder.")
    with Store(path) if path and (path / FILE_NAME).exists() else nullcontext() as store:
        runner.pin_date(store)
        if store:
            runner.find_rows(store)
        replies = _Notebook(store)
        for model in runner.roles.everyone:
            model.cache = _StandIn(replies, model)
        return [run_blocking(_estimate(cell, replies)) for cell in runner.cells]


class _Notebook:
    """Replies in memory, in front of those that the run already has."""

    def __init__(self, store: Store | None) -> None:
        self.store = store
        self.usage = Usage()
        self._calls: dict[str, Call] = {}

    def get_reply(self, key: str) -> Call | None:
        return self._calls.get(key) or (self.store.get_reply(key) if self.store else None)

    def put_reply(self, key: str, request: Request, call: Call) -> None:
        self._calls[key] = call
        self.usage.add(call)

    def reject_reply(self, key: str) -> None:
        """No later run reads these."""


class _StandIn(Cache):
    """Never sends a request."""

    def __init__(self, replies: _Notebook, model: Model) -> None:
        super().__init__(replies)
        self._model = model

    async def fetch(self, key: str, request: Request, send: Callable[[], Coroutine[Any, Any, Call]]) -> Call:
        async def make_up() -> Call:
            model, reply = self._model, _reply(request, key)
            used, made = sum(_tokens(text) for _, text in request.messages), _tokens(reply)
            cost = model.price(used, made, 0) if model.price else None
            return Call(
                purpose=request.purpose, model=model.name, reply=reply, input_tokens=used, output_tokens=made, cost=cost
            )

        return await super().fetch(key, request, make_up)


async def _estimate(cell: Cell, replies: _Notebook) -> Estimate:
    if replies.store:
        cell.read_progress(replies.store)
    if not isinstance(cell.config.verifier, Model):  # It makes no call that counts here, and may be slow to load.
        cell.config = replace(cell.config, verifier=verify_by_rules)
    to_do = sum(1 for _ in cell.jobs())
    sample = list(islice(cell.jobs(), 0, None, ceil(to_do / SAMPLE) or 1))
    usage = replies.usage = Usage()
    for job in sample:
        await do_job(cell, job)
    scale = to_do / len(sample) if sample else 0
    calls, used, made = (round(count * scale) for count in (usage.calls, usage.input_tokens, usage.output_tokens))
    cost = None if usage.cost is None else usage.cost * scale
    sizes = (len(cell.dataset.items), to_do, sum(len(job.probes) for job in cell.jobs()))
    return Estimate(cell.config.model.name, cell.dataset.name, *sizes, calls, used, made, cost, cell.variant)


def _tokens(text: str) -> int:
    return ceil(len(text) / CHARS_PER_TOKEN)


def _reply(request: Request, key: str) -> str:
    """A reply of the usual form and length. It differs for each request, so that no later call is shared by chance."""
    thing = "thing " + key[:8].translate(str.maketrans("0123456789", "ghijklmnop"))
    prompt = _PROMPTS.get(request.purpose, _PROMPTS["direct"])
    return stand_in(prompt, request.messages[prompt.asked_at(request.messages[-1][1])][1], thing)
