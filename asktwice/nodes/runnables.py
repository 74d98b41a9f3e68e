"""Turns a coroutine or a compiled graph into a LangGraph node that serves both `invoke` and `ainvoke`."""

from collections.abc import Callable, Coroutine
from functools import cached_property
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.graph.state import CompiledStateGraph

from asktwice.models.bridge import run_blocking
from asktwice.nodes.progress import relay
from asktwice.state.schemas import Data

Graph = CompiledStateGraph[Any, Any, Any, Any]


class Node(Runnable[Any, Data]):
    """A node written once, as a coroutine."""

    def __init__(self, action: Callable[[Any], Coroutine[Any, Any, Data]]) -> None:
        self.action, self.name = action, None

    def invoke(self, input: Data, config: RunnableConfig | None = None, **kwargs: Any) -> Data:
        return run_blocking(self.action(input))

    async def ainvoke(self, input: Data, config: RunnableConfig | None = None, **kwargs: Any) -> Data:
        return await self.action(input)


class Subgraph(RunnableLambda[Any, Data]):
    """A graph with a state of its own, as a node. `enter` makes its input, or None to skip it; `leave` its update.

    It is a RunnableLambda because that is where LangGraph looks for subgraphs to draw and to stream.
    `route` names it in progress events.
    """

    def __init__(
        self,
        graph: Graph,
        enter: Callable[[Any], Data | None],
        leave: Callable[[Data], Data],
        route: str | None = None,
    ) -> None:
        super().__init__(self.invoke, name=graph.name)
        self.graph, self.enter, self.leave, self.route = graph, enter, leave, route

    @cached_property
    def deps(self) -> list[Runnable[Any, Any]]:
        return [self.graph]

    def invoke(self, input: Data, config: RunnableConfig | None = None, **kwargs: Any) -> Data:
        given = self.enter(input)
        with relay(self.route):
            return {} if given is None else self.leave(self.graph.invoke(given, config))

    async def ainvoke(self, input: Data, config: RunnableConfig | None = None, **kwargs: Any) -> Data:
        given = self.enter(input)
        with relay(self.route):
            return {} if given is None else self.leave(await self.graph.ainvoke(given, config))
