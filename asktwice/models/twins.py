"""Twins of a chat model's HTTP clients: the same settings, with connections of their own and a limit on replies.

The originals' connections may belong to another event loop, or be shared with a parent process, whose replies we would
then read. No library offers such a copy, so this is the one file that touches the private parts of httpx, httpcore and
the providers' SDKs. `tests/models/test_twins.py` fails when they change.
"""

import asyncio
import copy
import sys
import threading
from functools import cached_property
from typing import Any

from langchain_core.language_models import BaseChatModel

from asktwice.models.bridge import is_forked
from asktwice.models.wire import Interruptible, alimit_body, limit_body

_HTTPX = ("httpx", "httpx2")


def _classes(packages: tuple[str, ...], *names: str) -> Any:
    """Those that are imported already: a provider that is not in use must not be."""
    found = (getattr(sys.modules.get(package), name, None) for package in packages for name in names)
    return tuple(each for each in found if each)


def _is_generated(value: object, part: str) -> bool:
    """Of OpenAI's SDK, or of one from the same generator, such as Anthropic's."""
    names = (f"SyncAPI{part}", f"AsyncAPI{part}")
    return any(each.__name__ in names for each in type(value).__mro__) and hasattr(value, "_client")


def _is_http(value: object) -> bool:
    return isinstance(value, _classes(_HTTPX, "Client", "AsyncClient"))


class Twins:
    """For one event loop of one process. `standard` says that the chat model made both its HTTP clients by itself."""

    def __init__(self, chat: BaseChatModel) -> None:
        self._pools: list[Any] = []
        self._made: dict[int, Any] = {}
        self._private: dict[str, Any] = {}
        held = dict(vars(chat))
        for name in ("_client", "_async_client"):
            if isinstance(getattr(type(chat), name, None), cached_property):
                held[name] = getattr(copy.copy(chat), name)
        self._attributes = {
            name: twin for name, value in held.items() if value is not None and (twin := self._twin(value)) is not value
        }
        if "client" in self._attributes and (cleanup := getattr(chat, "_client_cleanup", None)):
            # Gemini's model notes the event loop here, and would then refuse to be closed on its owner's.
            self._private["_client_cleanup"] = type(cleanup)(self._attributes["client"])
        makers = [type(each).__module__ for each in self._made.values() if _is_http(each)]
        own = len(makers) == 2 and all(maker.startswith(("langchain_", "google.genai")) for maker in makers)
        self.standard = own and not getattr(chat, "client_args", None)

    def __bool__(self) -> bool:
        return bool(self._attributes)

    def put_into(self, chat: BaseChatModel) -> None:
        """`chat` is a copy of the model that these were made from."""
        vars(chat).update(self._attributes)
        for name, value in self._private.items():
            setattr(chat, name, value)

    async def close(self) -> None:
        for pool in self._pools:
            if hasattr(pool, "aclose"):
                await pool.aclose()
            else:
                pool.close()

    def _twin(self, value: Any) -> Any:
        """The value itself, if it is no client that we know."""
        if id(value) in self._made:
            return self._made[id(value)]
        if _is_http(value):
            twin = self._http(value)
        elif _is_generated(value, "Client"):
            twin = value.with_options(http_client=self._twin(value._client))
        elif _is_generated(value, "Resource"):
            twin = type(value)(self._twin(value._client))
        elif isinstance(value, _classes(("google.genai",), "Client")) and value._api_client._async_httpx_client:
            twin = self._google(value)
        else:
            return value
        self._made[id(value)] = twin
        return twin

    def _google(self, client: Any) -> Any:
        api, twin = copy.copy(client._api_client), copy.copy(client)
        api._httpx_client = self._twin(api._httpx_client)
        api._async_httpx_client = self._twin(api._async_httpx_client)
        # Otherwise, it would send through clients that it shares with the original, or through aiohttp.
        api._async_httpx_client._per_loop = False
        api._http_options = api._http_options.model_copy(
            update={"httpx_client": api._httpx_client, "httpx_async_client": api._async_httpx_client}
        )
        api._authorized_session, api._aiohttp_sessions = None, {}
        api._sync_auth_lock, api._async_auth_locks = threading.Lock(), {}
        twin._api_client, twin._aio, twin._models = api, type(client.aio)(api), type(client.models)(api)
        twin._interactions = twin._nextgen_client_instance = None
        return twin

    def _http(self, client: Any) -> Any:
        twin = copy.copy(client)
        twin._transport = self._transport(client._transport)
        twin._mounts = {pattern: self._transport(each) for pattern, each in client._mounts.items()}
        twin.cookies = client.cookies
        limit = alimit_body if hasattr(client, "aclose") else limit_body
        twin.event_hooks = client.event_hooks | {"response": [limit, *client.event_hooks["response"]]}
        # Some clients close when they are collected, which would close a transport that is shared with the original.
        setattr(twin, *(("aclose", lambda: asyncio.sleep(0)) if limit is alimit_body else ("close", lambda: None)))
        return twin

    def _transport(self, transport: Any) -> Any:
        """One of the caller's own class may keep state, so it is shared, unless that would mix replies after a fork."""
        stock = type(transport) in _classes(_HTTPX, "HTTPTransport", "AsyncHTTPTransport")
        if not (stock or is_forked()):
            return transport
        parts = {}
        for name, part in getattr(transport, "__dict__", {}).items():
            if isinstance(part, _classes(("httpcore", "httpcore2"), "ConnectionPool", "AsyncConnectionPool")):
                parts[name] = self._pool(part)
            elif isinstance(part, _classes(_HTTPX, "BaseTransport", "AsyncBaseTransport")):
                parts[name] = self._transport(part)
        if parts:
            transport = copy.copy(transport)
            vars(transport).update(parts)
        return transport

    def _pool(self, pool: Any) -> Any:
        twin = copy.copy(pool)
        twin._connections, twin._requests = [], []
        twin._optional_thread_lock = type(pool._optional_thread_lock)()
        if not hasattr(pool, "aclose"):
            twin._network_backend = Interruptible(pool._network_backend)
        self._pools.append(twin)
        return twin
