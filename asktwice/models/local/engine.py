"""One loaded model per source and process, which takes calls from any thread and starts them in order."""

import asyncio
import os
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from asktwice.errors import AskTwiceError, InputError
from asktwice.models.bridge import after_fork, in_thread, start_thread
from asktwice.models.local.cache import cache_folder, model_file
from asktwice.models.local.prefixes import Prefixes, Turns
from asktwice.models.local.server import Server

MAX_SLOTS = 32

# By process: a forked child has neither the thread of its parent's engine nor a share in its slots.
_engines: dict[tuple[int, Path], "Engine"] = {}
_engines_lock = threading.Lock()


def _renew_lock() -> None:
    global _engines_lock
    _engines_lock = threading.Lock()


after_fork(_renew_lock)


def is_file(source: str) -> bool:
    return source.lower().endswith(".gguf")


def slots() -> int:
    """How many calls are decoded together. Each slot adds a context of its own, which takes up to 0.3 GB."""
    given = os.environ.get("ASKTWICE_LOCAL_SLOTS", "").strip() or "1"
    if not given.isdecimal() or not 1 <= int(given) <= MAX_SLOTS:
        raise InputError(f"ASKTWICE_LOCAL_SLOTS is {given!r}. Set it to a number from 1 to {MAX_SLOTS}.")
    return int(given)


def engine_for(source: str) -> "Engine":
    """The process's engine for a hub repository or a GGUF file. It is not loaded until it is used."""
    file = Path(source).expanduser().absolute() if is_file(source) else model_file(source)
    key = os.getpid(), file
    with _engines_lock:
        if key not in _engines:
            _engines[key] = Engine(source, file)
        return _engines[key]


class Engine:
    """Works on an event loop of its own, in a daemon thread, so that no call holds up the end of the process."""

    def __init__(self, source: str, file: Path) -> None:
        self._source = source
        self._file = file
        self._loaded: tuple[Server, Prefixes] | None = None
        self._loading = threading.Lock()
        self._reading = asyncio.Lock()
        self._free: asyncio.Queue[int] = asyncio.Queue()
        for slot in range(slots()):
            self._free.put_nowait(slot)
        self._slots = self._free.qsize()
        self._loop = asyncio.new_event_loop()
        start_thread(self._loop.run_forever, "asktwice-local")

    def load(self) -> tuple[Server, Prefixes]:
        """Fetch and start the model, unless it is running."""
        with self._loading:
            if self._loaded is None or not self._loaded[0].running:
                if not is_file(self._source) and not self._file.exists():
                    from asktwice.models.local.download import download  # Slow to import, and needed once.

                    download(self._source, self._file)
                folder = cache_folder("prefixes-v1")
                try:
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    prefixes = Prefixes(folder, self._file)
                    self._loaded = Server(self._file, folder, self._slots), prefixes
                except OSError as error:
                    raise AskTwiceError(f"Could not start the embedded model: {error}.") from error
            return self._loaded

    def submit(self, turns: Turns, sampling: dict[str, Any]) -> Future[dict[str, Any]]:
        """Queue a call for llama.cpp's completion. Cancelling the future drops the call, or stops it."""
        return asyncio.run_coroutine_threadsafe(self._complete(turns, sampling), self._loop)

    async def _complete(self, turns: Turns, sampling: dict[str, Any]) -> dict[str, Any]:
        slot = await self._free.get()
        try:
            server, prefixes = await in_thread(self.load)
            prompt = await _render(server, turns)
            # Samples share their whole prompt, and other calls all its turns but the last.
            opening = turns if sampling.get("temperature") else turns[:-1]
            if await prefixes.restore(server, slot, opening) < len(opening):
                server = await self._read_opening(slot, turns, opening)
            return await server.post("/completion", prompt=prompt, id_slot=slot, **sampling)
        finally:
            self._free.put_nowait(slot)

    async def _read_opening(self, slot: int, turns: Turns, opening: Turns) -> Server:
        """Evaluate the opening and save the state, unless another slot has done so meanwhile."""
        async with self._reading:
            server, prefixes = await in_thread(self.load)  # llama.cpp aborts on a damaged state file.
            if await prefixes.restore(server, slot, opening) < len(opening):
                server, _ = await in_thread(self.load)
                # An empty last turn suits every chat template. The server drops it when the real one comes.
                stem = await _render(server, [*opening, *(last | {"content": ""} for last in turns[len(opening) :])])
                await server.post("/completion", prompt=stem, id_slot=slot, n_predict=0)
                await prefixes.save(server, slot, opening)
        return server


async def _render(server: Server, turns: Turns) -> str:
    reply = await server.post("/apply-template", messages=turns, chat_template_kwargs={"enable_thinking": False})
    return str(reply["prompt"])
