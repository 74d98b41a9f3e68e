"""What a Dask worker does for a run: it runs the graphs, and sends requests with its own keys.

It has no store, and decides nothing about when to send: each call goes to the run, which answers from its store or
has a worker send it. See `cluster.py`.
"""

import asyncio
import pickle
from collections.abc import Callable, Coroutine
from importlib.metadata import version
from typing import Any

from asktwice.digest import digest
from asktwice.evals.datasets import Dataset
from asktwice.evals.grid.cell import Cell, Job
from asktwice.evals.grid.channel import Channel
from asktwice.evals.grid.models import resolve_roles
from asktwice.evals.grid.question import Outcome, do_job
from asktwice.extend.registry import adopt
from asktwice.models.bridge import in_thread, on_background_loop
from asktwice.models.cache import Cache
from asktwice.models.defaults import Defaults
from asktwice.models.failures import Failure
from asktwice.models.model import Model
from asktwice.models.names import resolve
from asktwice.models.prices import Price
from asktwice.models.request import Request
from asktwice.prompts import load_prompts
from asktwice.state.records import Call

POLL_SECONDS = 2.0
# After this long with no word from the other end, it is taken for dead.
SILENCE_SECONDS = 60.0

# A model's name, endpoint, defaults and price: all of it but its client and key.
Description = tuple[str, str, Defaults, Price | None]

_worker_runs: dict[str, "WorkerRun"] = {}


def release() -> str:
    """Workers must run the same code and prompts as the run."""
    prompts = [repr(load_prompts(compact=compact, replacements={})) for compact in (False, True)]
    return f"{version('asktwice')} (prompts {digest(prompts)})"


async def exchange(worker_run: str, batch: bytes | None) -> bytes:
    """What Dask calls: take the run's messages, or with None wait for ours. The graphs stay off Dask's own loop."""
    return await asyncio.wrap_future(on_background_loop(_exchange(worker_run, batch)))


async def _exchange(name: str, batch: bytes | None) -> bytes:
    if name not in _worker_runs:
        _worker_runs[name] = WorkerRun(name)
    worker_run = _worker_runs[name]
    worker_run.heard()
    if batch is None:
        return pickle.dumps(await worker_run.channel.take(POLL_SECONDS))
    worker_run.channel.deliver(pickle.loads(batch))
    return b""


class WorkerRun:
    """One worker's part in one run."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.channel = Channel({"open": self._open, "job": self._job, "send": self._send, "close": self._close})
        self._models: dict[str, Model] = {}
        self._cells: dict[tuple[str, str, str], Cell] = {}
        self._timer: asyncio.TimerHandle | None = None

    def heard(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(SILENCE_SECONDS, self._end)

    async def _open(self, packed: bytes) -> tuple[str, dict[str, Description]]:
        grid = await in_thread(lambda: adopt(packed))

        def resolve_once(name: str) -> Model:
            if name not in self._models:
                self._models[name] = resolve(name)
            return self._models[name]

        self._grid, self._roles = grid, await in_thread(lambda: resolve_roles(grid, resolve_once))
        for number, model in enumerate(self._roles.everyone):
            model.cache = _Relay(self.channel, number)
        return release(), {name: (m.name, m.endpoint, m.defaults, m.price) for name, m in self._models.items()}

    async def _job(self, model_name: str, dataset: str, settled: dict[str, Any], job: Job) -> Outcome:
        """`settled` holds the settings that depend on the dataset, which a worker never sees whole."""
        if (key := (model_name, dataset, settled["variant"])) not in self._cells:
            model = next(model for model in self._roles.models if model.name == model_name)
            grid = next(each for each in self._grid.parts if each.variant == key[2]).model_copy(update=settled)
            self._cells[key] = Cell(grid, self._roles, model, Dataset(dataset, ()))
        return await do_job(self._cells[key], job)

    async def _send(self, name: str, request: Request, timeout: float) -> Call | Failure:
        return await self._models[name].send(request, timeout)

    async def _close(self) -> None:
        self._end()

    def _end(self) -> None:
        self.channel.cancel()
        _worker_runs.pop(self._name, None)


class _Relay(Cache):
    """Hands each call of one of the grid's models to the run."""

    def __init__(self, channel: Channel, model: int) -> None:
        self._channel, self._model = channel, model

    async def fetch(self, key: str, request: Request, send: Callable[[], Coroutine[Any, Any, Call]]) -> Call:
        call: Call = await self._channel.ask("call", self._model, request)
        return call

    def reject(self, key: str) -> None:
        self._channel.tell("reject", self._model, key)
