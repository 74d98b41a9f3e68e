"""Keeps the model's state after each prompt's opening turns on disk, so that no process evaluates them twice.

llama.cpp's own prompt cache ends with the process, and overwrites an entry with any prompt that shares half of it.
Files are touched in threads, because `langgraph dev` refuses blocking calls on any event loop in its process.
"""

import hashlib
import json
import os
import secrets
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

from asktwice.errors import AskTwiceError
from asktwice.models.bridge import in_thread
from asktwice.models.local.server import Server

MAX_BYTES = 1_000_000_000

Turns = list[dict[str, str]]


class Prefixes:
    """One model's saved states. The folder is shared with other models and processes; a lost file only costs time."""

    def __init__(self, folder: Path, model: Path) -> None:
        self._folder = folder
        status = model.stat()
        self._identity = [str(model), status.st_size, status.st_mtime_ns, version("xllamacpp")]

    async def restore(self, server: Server, slot: int, turns: Turns) -> int:
        """Load the longest saved start of `turns` into a slot, and return its number of turns."""
        for length in range(len(turns), 0, -1):
            file = self._file(turns[:length])
            if await in_thread(file.exists):
                try:
                    await server.post(f"/slots/{slot}?action=restore", filename=file.name)
                    await in_thread(partial(os.utime, file))
                except (AskTwiceError, OSError):
                    await in_thread(partial(file.unlink, missing_ok=True))
                    return 0
                return length
        return 0

    async def save(self, server: Server, slot: int, turns: Turns) -> None:
        """Keep a slot's state as that of `turns`, and of the two starts before it that have none yet.

        A prompt that shows the model its own steps shares only those starts with the next one.
        """
        unfinished = self._folder / f"{secrets.token_hex(8)}.incomplete"
        with suppress(AskTwiceError, OSError):
            try:
                await server.post(f"/slots/{slot}?action=save", filename=unfinished.name)
                await in_thread(partial(unfinished.replace, self._file(turns)))
            finally:
                await in_thread(partial(unfinished.unlink, missing_ok=True))
            for start in filter(None, (turns[:-1], turns[:-2])):
                with suppress(OSError):
                    await in_thread(partial(self._file(start).hardlink_to, self._file(turns)))
            await in_thread(partial(trim, self._folder, MAX_BYTES))

    def _file(self, turns: Turns) -> Path:
        return self._folder / f"{hashlib.sha256(json.dumps([self._identity, turns]).encode()).hexdigest()}.state"


def trim(folder: Path, max_bytes: int) -> None:
    """Delete the least recently used files until the rest fit.

    A state with three names holds a prompt's examples. It counts as an hour younger, so that the many states of
    single questions do not push it out.
    """
    total, found = 0.0, {file: file.stat() for file in folder.iterdir()}
    for file in sorted(found, key=lambda file: found[file].st_mtime + 3600 * (found[file].st_nlink > 2), reverse=True):
        total += found[file].st_size / found[file].st_nlink
        if total > max_bytes:
            file.unlink()
