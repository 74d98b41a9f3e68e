"""Runs the app until a signal ends it."""

import signal
import socket
from typing import Any

import uvicorn

from asktwice.errors import InputError
from asktwice.graphs.compiled import Gate, config_of
from asktwice.server.app import build_app
from asktwice.server.door import is_loopback
from asktwice.server.upstream import Embedded, upstream_of

KEY_VARIABLE = "ASKTWICE_SERVER_KEY"


def serve(gate: Gate, host: str, port: int, key: str | None, **settings: Any) -> None:
    """Prints the address once it takes requests. After SIGTERM or Ctrl-C, it finishes those in flight and returns."""
    if not key and not is_loopback(host):
        raise InputError(f"Other machines could reach {host}. Set {KEY_VARIABLE} to a key that clients must send.")
    upstream = upstream_of(config_of(gate).model, config_of(gate).options.timeout)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Name another with --port.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if isinstance(upstream, Embedded):
            upstream.chat.prepare()
        app = build_app(gate, upstream, key=key, **settings)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", lifespan="off"))
        # uvicorn raises the signal again when it is done. That must not end the process before its log is written.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        print(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/v1", flush=True)
        server.run([listener])
