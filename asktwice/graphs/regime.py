"""What every regime's graph shares: its schemas, its first node, and failure as data."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Self

from langgraph.graph import START, StateGraph

from asktwice.errors import AskTwiceError, InputError
from asktwice.nodes.asker import Asker, Declined
from asktwice.nodes.config import Config
from asktwice.nodes.progress import announce, relay
from asktwice.nodes.runnables import Graph, Node
from asktwice.state.records import Agenda, Trace
from asktwice.state.schemas import Data, GateInput, QuestionInput, RegimeInput, RegimeOutput, RegimeState
from asktwice.state.task import Task

Action = Callable[[Asker], Awaitable[None]]

BEGIN = "read_question"


@dataclass(frozen=True)
class Regime:
    """A registry entry. One that `reasons` has steps, and can start from given ones."""

    build: Callable[[Config], Graph]
    reasons: bool = True
    uses_plan: bool = False
    uses_demonstrations: bool = False


async def perform(action: Action, asker: Asker) -> None:
    """Run a node's action. An exception would cancel the sibling branches, so it ends the trace instead."""
    try:
        await action(asker)
    except Declined as declined:
        asker.trace.declined = True
        asker.trace.notes.append(f"declined: {declined}")
    except AskTwiceError as error:
        asker.trace.error = str(error)


class RegimeGraph(StateGraph[RegimeState, Any, Any, RegimeOutput]):
    """A StateGraph from a question to a trace. Once the trace has an answer or has stopped, its nodes do nothing."""

    def __init__(
        self, name: str, config: Config, takes: type[QuestionInput | GateInput | RegimeInput] = RegimeInput
    ) -> None:
        super().__init__(RegimeState, input_schema=takes, output_schema=RegimeOutput)
        self.name, self.config = name, config
        self.add_node(BEGIN, Node(self._read_question))
        self.add_edge(START, BEGIN)

    def add_action(self, action: Action) -> str:
        """Add a node that is named after its action."""

        async def node(state: Data) -> Data:
            trace = Trace.model_validate(state["trace"])
            if trace.stopped or trace.answer is not None:
                return {}
            asker = Asker(
                self.config, Task.model_validate(state["task"]), trace, Agenda.model_validate(state["agenda"])
            )
            with relay(self.name):
                await perform(action, asker)
            return {"trace": asker.trace.model_dump(), "agenda": asker.agenda.model_dump()}

        self.add_node(action.__name__, Node(node))
        return action.__name__

    def chain(self, *actions: Action) -> Self:
        """Run these in order, from the first node to the end."""
        last = BEGIN
        for action in actions:
            self.add_edge(last, last := self.add_action(action))
        self.set_finish_point(last)
        return self

    def finish(self) -> Graph:
        return self.compile(name=self.name)

    async def _read_question(self, state: Data) -> Data:
        task = Task.read(state)
        with relay(self.name):
            announce("route")
        if task.conclude and "steps" not in state:
            raise InputError("`conclude` answers from given steps. Pass `steps` with it; the list may be empty.")
        return {"task": task.model_dump(), "trace": Trace(steps=task.steps).model_dump(), "agenda": {}}
