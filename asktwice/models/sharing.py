"""The cache and the limits on calls in flight that all the gates of a process share."""

import threading
import weakref
from collections import OrderedDict
from dataclasses import replace
from functools import partial
from uuid import uuid4

from asktwice.models.bridge import after_fork
from asktwice.models.cache import Cache
from asktwice.models.failures import Failure
from asktwice.models.limiter import Limiter
from asktwice.models.model import Model
from asktwice.models.request import Request
from asktwice.state.options import Limits
from asktwice.state.records import Call

MAX_REPLIES = 10_000


class _Memory:
    """The replies that were used last."""

    def __init__(self) -> None:
        self._replies: OrderedDict[str, Call] = OrderedDict()
        self.renew_lock()

    def renew_lock(self) -> None:
        self._lock = threading.Lock()

    def get_reply(self, key: str) -> Call | None:
        with self._lock:
            if key in self._replies:
                self._replies.move_to_end(key)
            return self._replies.get(key)

    def put_reply(self, key: str, request: Request, call: Call) -> None:
        with self._lock:
            self._replies[key] = call
            if len(self._replies) > MAX_REPLIES:
                self._replies.popitem(last=False)

    def reject_reply(self, key: str) -> None:
        with self._lock:
            self._replies.pop(key, None)


_memory = _Memory()
_cache = Cache(_memory, marks_hits=True)
_limiters: dict[tuple[str, int], Limiter] = {}
_tokens: dict[int, str] = {}

after_fork(_memory.renew_lock)
after_fork(_limiters.clear)


def shared(model: Model, given: object, limits: Limits) -> Model:
    """The model under a gate's limits. `given` is what the caller named it by, or handed over."""
    if limits.concurrency:
        model = replace(model, send=partial(_send_in_turn, model, limits.concurrency))
    if limits.cache:
        model = replace(model, cache=_cache, owner="" if isinstance(given, str | None) else _token(given))
    return model


def _token(chat: object) -> str:
    """Two objects of one name may reply differently, so each has replies of its own."""
    if id(chat) not in _tokens:
        _tokens[id(chat)] = uuid4().hex
        weakref.finalize(chat, _tokens.pop, id(chat), None)
    return _tokens[id(chat)]


async def _send_in_turn(model: Model, ceiling: int, request: Request, timeout: float) -> Call | Failure:
    key = model.endpoint, ceiling
    limiter = _limiters.get(key) or _limiters.setdefault(key, Limiter(ceiling))
    async with limiter.slot():
        outcome = await model.send(request, timeout)
        if isinstance(outcome, Call):
            limiter.succeeded()
        elif outcome.kind == "throttled":
            limiter.throttled()
        return outcome
