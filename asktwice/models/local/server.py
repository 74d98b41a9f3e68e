"""llama.cpp in a child process.

A process of its own keeps llama.cpp's logging, signal handlers and aborts away from the caller's, and can be ended
in the middle of a call.
"""

import atexit
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx

from asktwice.errors import AskTwiceError, InputError
from asktwice.models.bridge import after_fork

CONTEXT_TOKENS = 4096


class Server:
    """A loaded model behind a loopback port and a random key. Constructing it blocks until the model is loaded."""

    def __init__(self, model: Path, prefixes: Path, slots: int) -> None:
        key = secrets.token_urlsafe()
        settings = [str(model), str(prefixes), CONTEXT_TOKENS, slots, key]
        with tempfile.TemporaryFile() as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                # OpenMP's threads spin while they wait, which starves them all when the cores are shared.
                # On a machine with nothing else to do, GOMP_SPINCOUNT=300000 may be faster.
                env={"GOMP_SPINCOUNT": "1000", **os.environ},
                start_new_session=True,  # Ctrl-C is for the caller, which may well go on afterwards.
            )
            atexit.register(self.close)
            after_fork(self._disown)
            assert self.process.stdin and self.process.stdout
            print(json.dumps(settings), file=self.process.stdin, flush=True)
            address = self.process.stdout.readline().strip()
            if not address:
                self.close()
                log.seek(0)
                raise AskTwiceError(
                    f"Could not load {model}: {_cause(log.read().decode(errors='replace'))}. "
                    "If the file is damaged, delete it and fetch it again."
                )
        self._client = httpx.AsyncClient(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"},
            timeout=None,
            trust_env=False,
            limits=httpx.Limits(max_keepalive_connections=0),  # The server drops idle connections.
        )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def close(self) -> None:
        """End the process at once."""
        atexit.unregister(self.close)
        with self.process:
            self.process.kill()

    def _disown(self) -> None:
        """A forked child must neither end its parent's server nor, by holding its input open, keep it alive."""
        atexit.unregister(self.close)
        assert self.process.stdin
        self.process.stdin.close()

    async def post(self, path: str, **body: Any) -> dict[str, Any]:
        """Send a request. Cancelling it closes the connection, upon which the server stops working on it."""
        try:
            response = await self._client.post(path, content=json.dumps(body))
        except httpx.TransportError as error:
            self.close()
            raise AskTwiceError("The embedded model's process ended during a call. Is memory short?") from error
        reply: dict[str, Any] = response.json()
        if response.is_success:
            return reply
        problem = reply["error"]
        if problem["type"] == "exceed_context_size_error":
            raise InputError(
                f"The prompt has {problem['n_prompt_tokens']:,} tokens, and the embedded model's context holds "
                f"{problem['n_ctx']:,}. Shorten it, or name another model."
            )
        raise AskTwiceError(f"The embedded model refused the call: {' '.join(problem['message'].split())}")


def _cause(log: str) -> str:
    """llama.cpp's first error, without its time stamp. The later ones only pass it on."""
    first = log.strip().partition("\n")[0]
    if first.startswith("Traceback"):
        return log.strip().rpartition("\n")[2]
    return re.sub(r"^[\d.]+ E ", "", first) or "llama.cpp ended without a message, perhaps for lack of memory"
