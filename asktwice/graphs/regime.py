"""Compiles a regime: its schemas, its first node, and failure as data."""

from itertools import pairwise
from typing import Any

from langgraph.graph import END, START, StateGraph

from asktwice.errors import AskTwiceError, InputError
from asktwice.models.allowance import Allowance
from asktwice.nodes import reasons
from asktwice.nodes.asker import Asker, Declined
from asktwice.nodes.config import Config
from asktwice.nodes.contracts import PLANNER, Action, Regime
from asktwice.nodes.planner import plan
from asktwice.nodes.progress import announce, relay
from asktwice.nodes.runnables import Graph, Node
from asktwice.state.records import Agenda, Fault, Trace
from asktwice.state.schemas import Data, GateInput, RegimeInput, RegimeOutput, RegimeState, RouteInput
from asktwice.state.task import Task

BEGIN = "read_question"

# Its trace holds a plan and no answer.
PLANNER_ALONE = Regime("planner", (plan,), PLANNER, reasons=False)


async def perform(action: Action, asker: Asker, name: str = "") -> None:
    """Run a node's action. An exception would cancel the sibling branches, so it ends the trace instead."""
    trace = asker.trace
    try:
        async with Allowance.current().work(name):
            await action(asker)
    except Declined as declined:
        trace.declined, trace.refusal = True, declined.refusal
        trace.notes.append(reasons.declined(declined.refusal))
    except AskTwiceError as error:
        trace.fault = Fault.of(error)
        trace.error = trace.fault.text


def regime_nodes(regime: Regime, config: Config) -> dict[str, Node]:
    """Once the trace has an answer or has stopped, the nodes do nothing."""

    async def read_question(state: RegimeState) -> Data:
        task = Task.read(state)
        with relay(regime.name):
            announce("route")
        if task.conclude and "steps" not in state:
            raise InputError("`conclude` answers from given steps. Pass `steps` with it; the list may be empty.")
        return {"task": task.model_dump(), "trace": Trace(steps=task.steps).model_dump(), "agenda": {}}

    def node(action: Action) -> Node:
        async def run(state: RegimeState) -> Data:
            trace = Trace.model_validate(state["trace"])
            if trace.stopped or trace.answer is not None:
                return {}
            asker = Asker(config, Task.model_validate(state["task"]), trace, Agenda.model_validate(state["agenda"]))
            with relay(regime.name):
                await perform(action, asker, regime.name)
            return {"trace": trace.model_dump(), "agenda": asker.agenda.model_dump()}

        return Node(run)

    return {BEGIN: Node(read_question), **{action.__name__: node(action) for action in regime.nodes}}


def compile_regime(regime: Regime, config: Config) -> Graph:
    """A graph from a question to a trace."""
    nodes = regime_nodes(regime, config)
    takes: Any = RegimeInput if regime.reasons else GateInput if regime.needs_draft else RouteInput
    graph = StateGraph(RegimeState, input_schema=takes, output_schema=RegimeOutput)
    for name, node in nodes.items():
        graph.add_node(name, node)
    graph.add_edge(START, BEGIN)
    if regime.wire:
        regime.wire(graph)
    else:
        for first, then in pairwise([*nodes, END]):
            graph.add_edge(first, then)
    return graph.compile(name=regime.name)
