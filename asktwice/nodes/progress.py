"""Progress events on LangGraph's `custom` stream. They hold no answer, nor a subquestion, which may quote one.

LangGraph drops a subgraph's events unless the caller streams with `subgraphs=True`, which also shows inner state.
So the outermost writer is handed inwards, and events go straight to it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from langgraph.config import get_stream_writer
from langgraph.types import StreamWriter

_outer: ContextVar[tuple[StreamWriter | None, str | None]] = ContextVar("progress", default=(None, None))


def announce(stage: str, **details: str | int) -> None:
    """Outside a graph, this does nothing."""
    if writer := _writer():
        writer({"asktwice": stage, "route": _outer.get()[1], **details})


@contextmanager
def relay(route: str | None = None) -> Iterator[None]:
    """Send the events of all that runs inside to the present stream, as those of `route`. The outermost one holds."""
    token = _outer.set((_writer(), _outer.get()[1] or route))
    try:
        yield
    finally:
        _outer.reset(token)


@contextmanager
def muted() -> Iterator[None]:
    token = _outer.set((lambda _: None, None))
    try:
        yield
    finally:
        _outer.reset(token)


def _writer() -> StreamWriter | None:
    try:
        return _outer.get()[0] or get_stream_writer()
    except (RuntimeError, KeyError):
        return None
