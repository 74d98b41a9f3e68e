"""Runs a grid's jobs on Dask workers, while the store, the limits and the retries stay in this process.

A Dask task has no way to report each reply as it comes, and a lost worker's tasks are run again from the start. So
each worker gets a `Link` instead, carried by `Client.run`. Only the scheduler needs to be reachable from here.
"""

import asyncio
import logging
import pickle
import uuid
from contextlib import suppress
from functools import partial
from typing import Any, Self

from asktwice.errors import AskTwiceError, InputError, missing_extra
from asktwice.evals.grid.cell import Cell, Job
from asktwice.evals.grid.channel import Channel, Lost, Message
from asktwice.evals.grid.models import resolve_roles
from asktwice.evals.grid.question import Outcome
from asktwice.evals.grid.spec import Grid
from asktwice.evals.grid.worker import POLL_SECONDS, SILENCE_SECONDS, Description, exchange, release
from asktwice.extend.registry import export
from asktwice.models.bridge import run_blocking
from asktwice.models.model import Model
from asktwice.models.request import Request
from asktwice.state.records import Call

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 10.0
WORKERLESS_SECONDS = 60.0
# A job that outlives this many workers may be what kills them.
MAX_LOSSES = 10


class Cluster:
    """Use it in a `with` block. Entering connects, and takes the models' `roles` from the first worker.

    `failure` is set when the run cannot go on.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._attended: dict[str, asyncio.Task[None]] = {}
        self._channels: list[Channel] = []
        self._ready: list[Channel] = []
        self._described: dict[str, Description] = {}
        self._changed = asyncio.Event()
        self.failure: AskTwiceError | None = None

    def __enter__(self) -> Self:
        try:
            from distributed import Client
        except ImportError:
            raise missing_extra("dask", "--scheduler") from None
        self._packed = export(
            self._grid, [name for each in self._grid.parts for name in (*each.methods, *each.regimes)]
        )
        run_blocking(self._connect(Client))
        try:
            run_blocking(self._least_busy())
            self.roles = resolve_roles(self._grid, self._model)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        run_blocking(self._disconnect())

    async def do_job(self, cell: Cell, job: Job) -> Outcome:
        settled = {"options": cell.config.options, "methods": cell.asked, "variant": cell.variant}
        outcome: Outcome = await self._ask("job", cell.config.model.name, cell.dataset.name, settled, job)
        return outcome

    async def stop(self) -> None:
        """Drop the calls in flight, and take no more. It must come before the store closes."""
        for task in (self._watching, *self._attended.values()):
            task.cancel()
        for channel in self._channels:
            channel.cancel()
        await asyncio.gather(self._watching, *self._attended.values(), return_exceptions=True)

    def _model(self, name: str) -> Model:
        shown, endpoint, defaults, price = self._described[name]
        return Model(shown, endpoint, partial(self._ask, "send", name), defaults, price)

    async def _ask(self, handler: str, *arguments: Any) -> Any:
        for _ in range(MAX_LOSSES):
            with suppress(Lost):
                return await (await self._least_busy()).ask(handler, *arguments)
        raise self._fail(AskTwiceError(f"One piece of work lost {MAX_LOSSES} Dask workers. See the workers' logs."))

    async def _least_busy(self) -> Channel:
        with suppress(TimeoutError):
            async with asyncio.timeout(WORKERLESS_SECONDS):
                while not self._ready and not self.failure:
                    self._changed.clear()
                    await self._changed.wait()
        if self.failure or not self._ready:
            waited = f"No Dask worker came in {WORKERLESS_SECONDS:g} seconds."
            raise self._fail(AskTwiceError(f"{waited} Start one with: dask worker {self._grid.scheduler}"))
        return min(self._ready, key=lambda channel: channel.load)

    def _fail(self, error: AskTwiceError) -> AskTwiceError:
        self.failure = self.failure or error
        for channel in self._channels:
            channel.lose()
        self._changed.set()
        return self.failure

    async def _connect(self, client: Any) -> None:
        address = self._grid.scheduler
        try:
            self._client = await client(address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS)
        except OSError:
            raise AskTwiceError(f"No Dask scheduler answers at {address}. Start one with: dask scheduler") from None
        except ValueError:
            raise InputError(f"{address!r} is not a Dask scheduler's address, such as tcp://HOST:8786.") from None
        self._watching = asyncio.create_task(self._watch())

    async def _disconnect(self) -> None:
        await self.stop()
        await self._client.close()

    async def _watch(self) -> None:
        """Take on workers as they come, and let go of those that the scheduler has lost."""
        try:
            while True:
                workers = await asyncio.wait_for(self._client.nthreads(), SILENCE_SECONDS)
                for address, task in list(self._attended.items()):
                    if task.done():
                        del self._attended[address]
                    elif address not in workers:
                        task.cancel()
                for address in workers.keys() - self._attended.keys():
                    self._attended[address] = asyncio.create_task(self._attend(address))
                await asyncio.sleep(POLL_SECONDS / 2)
        except Exception:
            self._fail(AskTwiceError(f"The Dask scheduler at {self._grid.scheduler} no longer answers."))

    async def _attend(self, address: str) -> None:
        channel, worker_run = Channel({"call": self._call, "reject": self._reject}), uuid.uuid4().hex
        self._channels.append(channel)

        async def carry(batch: bytes | None, patience: float = SILENCE_SECONDS) -> Any:
            async with asyncio.timeout(patience):
                return (await self._client.run(exchange, worker_run, batch, workers=[address]))[address]

        async def outwards() -> None:
            while True:
                if batch := await channel.take(SILENCE_SECONDS):
                    await carry(pickle.dumps(batch))

        async def inwards() -> None:
            while True:
                channel.deliver(pickle.loads(await carry(None)))

        try:
            async with asyncio.TaskGroup() as carriers:
                carriers.create_task(outwards())
                carriers.create_task(inwards())
                await self._enlist(address, channel)
        except* ImportError as missing:
            self._fail(InputError(f"The Dask worker {address} needs asktwice {release()}: {missing.exceptions[0]}."))
        except* Exception:
            logger.warning("Lost the Dask worker %s. Its questions go to the others.", address)
        finally:
            self._ready = [each for each in self._ready if each is not channel]
            channel.lose()
            with suppress(Exception):
                await carry(pickle.dumps([Message(0, "close", ())]), POLL_SECONDS)

    async def _enlist(self, address: str, channel: Channel) -> None:
        try:
            theirs, described = await channel.ask("open", self._packed)
        except (AskTwiceError, RuntimeError) as error:
            self._fail(InputError(f"The Dask worker {address} cannot run this grid. {error}"))
            return
        self._described = self._described or described
        if theirs != release():
            self._fail(InputError(f"The Dask worker {address} has asktwice {theirs}. Install {release()} there."))
        elif any(described[name][:2] != first[:2] for name, first in self._described.items()):
            self._fail(InputError(f"The Dask worker {address} has other endpoints. Give all the same OPENAI_BASE_URL."))
        else:
            self._ready.append(channel)
            self._changed.set()

    async def _call(self, model: int, request: Request) -> Call:
        options = self._grid.options
        return await self.roles.everyone[model].call(request, timeout=options.timeout, retries=options.retries)

    async def _reject(self, model: int, key: str) -> None:
        if cache := self.roles.everyone[model].cache:
            cache.reject(key)
