"""The compiled gate. This is the one file that leans on LangGraph's internals, and test_compiled.py pins them.

`compile` cannot be told which class to make, so the gate is made from the compiled graph's attributes, as LangGraph's
own `copy` does. That `copy` in turn hands the models and the method to every copy of a gate.
"""

from typing import Any, overload

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from asktwice.models.bridge import run_blocking
from asktwice.nodes.config import Config
from asktwice.nodes.decision_rules import Method
from asktwice.nodes.progress import relay
from asktwice.state.schemas import GateInput, GateOutput

Input = GateInput | Command[Any] | None


class Gate(CompiledStateGraph[Any, Any, Any, Any]):
    """What `build_gate` returns. As a node of another graph, it reports its progress on that graph's stream."""

    def __init__(self, *, _config: Config, _method: Method, **attributes: Any) -> None:
        super().__init__(**attributes)
        self._config, self._method = _config, _method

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


def as_gate(graph: StateGraph[Any, Any, Any, Any], config: Config, method: Method) -> Gate:
    return Gate(_config=config, _method=method, **vars(graph.compile(name="gate")))


def config_of(gate: Gate) -> Config:
    return gate._config


def method_of(gate: Gate) -> Method:
    return gate._method
