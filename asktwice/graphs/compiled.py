"""The compiled gate. This is the one file that leans on LangGraph's internals, and test_compiled.py pins them.

`compile` cannot be told which class to make, so the gate is made from the compiled graph's attributes, as LangGraph's
own `copy` does. That `copy` in turn hands the models and the method to every copy of a gate.
"""

import logging
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing
from typing import Any, cast, overload

from langchain_core.documents import Document
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from asktwice.graphs.telemetry import deciding
from asktwice.models.bridge import run_blocking
from asktwice.nodes.config import Config
from asktwice.nodes.decision_rules import Method
from asktwice.nodes.progress import relay
from asktwice.state.schemas import GateInput, GateOutput
from asktwice.store.log import Log

Input = GateInput | Command[Any] | None
_END = object()

logger = logging.getLogger("asktwice")


class Guest(CompiledStateGraph[Any, Any, Any, Any]):
    """A graph that may be a node of a host, which hands it the host's whole state.

    A `context` there can be anything, such as who the user is. So it is read only where it holds Documents, or the
    graph was built for a context.
    """

    def __init__(self, *, _for_context: bool = False, _warned: bool = False, **attributes: Any) -> None:
        super().__init__(**attributes)
        self._for_context, self._warned = _for_context, _warned

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        return super().stream(self._own(input, config), config, **kwargs)

    def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        return super().astream(self._own(input, config), config, **kwargs)

    def _own(self, given: Any, config: RunnableConfig | None) -> Any:
        if self._for_context or "langgraph_node" not in ((config or {}).get("metadata") or {}):
            return given
        state = given if isinstance(given, Mapping) else getattr(given, "__dict__", {})
        context = state.get("context")
        if context is None or (isinstance(context, list) and context and isinstance(context[0], Document)):
            return given
        if context and not self._warned:
            self._warned = True
            logger.warning('The host graph\'s `context` is not read. If it holds documents, pass method="auto".')
        return {key: value for key, value in state.items() if key != "context"}


class Gate(Guest):
    """What `build_gate` returns. As a node of another graph, it reports its progress on that graph's stream."""

    def __init__(self, *, _config: Config, _method: Method, _log: Log | None, **attributes: Any) -> None:
        super().__init__(**attributes)
        self._config, self._method, self._log = _config, _method, _log

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        with deciding(self._config.limits) as step, closing(cast(Any, super().stream(input, config, **kwargs))) as run:
            while True:
                with step():
                    chunk = next(run, _END)
                if chunk is _END:
                    return
                yield chunk

    async def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        with deciding(self._config.limits) as step:
            async with aclosing(cast(Any, super().astream(input, config, **kwargs))) as run:
                while True:
                    with step():
                        chunk = await anext(run, _END)
                    if chunk is _END:
                        return
                    yield chunk

    @overload  # type: ignore[override]
    def invoke(self, input: Input, config: RunnableConfig | None = None) -> GateOutput: ...
    @overload
    def invoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Any: ...
    def invoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        """On the background loop, since LangGraph starts a thread for each branch. A checkpointer may not be async."""
        given = [self.checkpointer, *ensure_config(config).get("configurable", {}).values()]
        if not any(isinstance(each, BaseCheckpointSaver) for each in given):
            return run_blocking(self.ainvoke(input, config, **kwargs))
        with relay():
            return super().invoke(input, config, **kwargs)

    @overload  # type: ignore[override]
    async def ainvoke(self, input: Input, config: RunnableConfig | None = None) -> GateOutput: ...
    @overload
    async def ainvoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Any: ...
    async def ainvoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with relay():
            return await super().ainvoke(input, config, **kwargs)


def as_gate(
    graph: StateGraph[Any, Any, Any, Any], config: Config, method: Method, log: Log | None, *, for_context: bool
) -> Gate:
    compiled = vars(graph.compile(name="gate"))
    return Gate(_config=config, _method=method, _log=log, _for_context=for_context, **compiled)


def as_guest(graph: CompiledStateGraph[Any, Any, Any, Any]) -> Guest:
    return Guest(**vars(graph))


def config_of(gate: Gate) -> Config:
    return gate._config


def method_of(gate: Gate) -> Method:
    return gate._method


def log_of(gate: Gate) -> Log | None:
    return gate._log
