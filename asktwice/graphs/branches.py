"""Arranges a method's checks into branches that run side by side, each a compiled subgraph.

LangGraph ends a step only when all its nodes have. So whatever must wait for the draft or for the plan goes inside
that branch, where it holds up no other.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.graph import START, StateGraph

from asktwice.graphs.checks import CHECKS
from asktwice.graphs.regime import perform
from asktwice.graphs.regimes import direct
from asktwice.nodes import planner
from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.runnables import Graph, Node, Subgraph
from asktwice.state.schemas import BranchState, Data, Findings
from asktwice.state.task import Task

Branch = Runnable[Any, Data]


def draft_of(state: Data) -> str | None:
    """The caller's draft, or else Direct's answer if it gave one."""
    draft: str | None = state["task"]["draft"] or state["traces"].get("direct", {}).get("answer")
    return draft


def build_branches(config: Config, checks: Sequence[str], *, with_direct: bool) -> dict[str, Branch]:
    def needing(what: str | None) -> dict[str, Branch]:
        return {name: _route(name, CHECKS[name].build(config), what) for name in checks if CHECKS[name].needs == what}

    branches = needing(None)
    if planned := needing("plan"):
        branches = {"decomposed": _group("decomposed", "plan", _plan(config), planned), **branches}
    if not with_direct:
        return {**needing("draft"), **branches}
    first = _route("direct", direct.build(config), None)
    if drafted := needing("draft"):
        return {"drafted": _group("drafted", "direct", first, drafted), **branches}
    return {"direct": first, **branches}


def _route(name: str, graph: Graph, needs: str | None) -> Branch:
    """A regime as a node. It is skipped where what it needs is missing, and Direct where the caller gave a draft."""

    def enter(state: Data) -> Data | None:
        task = state["task"]
        given = {"question": task["question"], "choices": task["choices"]}
        if needs == "plan":
            plan = state["planning"]["plan"]
            return plan and {**given, "plan": plan["text"]}
        if needs == "draft":
            draft = draft_of(state)
            return {**given, "draft": draft} if draft else None
        return None if name == "direct" and task["draft"] else given

    # The decision holds the plan once, for all its traces.
    return Subgraph(graph, enter, lambda output: {"traces": {name: {**output["trace"], "plan": None}}}, route=name)


def _plan(config: Config) -> Branch:
    async def plan(state: Data) -> Data:
        if state.get("planning"):
            return {}
        asker = Asker(config, Task.model_validate(state["task"]))
        await perform(planner.plan, asker)
        return {"planning": asker.trace.model_dump()}

    return Node(plan)


def _group(name: str, first_name: str, first: Branch, then: Mapping[str, Branch]) -> Branch:
    """One node, and after it, side by side, those that need its result."""
    graph = StateGraph(BranchState, output_schema=Findings)
    graph.add_node(first_name, first)
    graph.add_edge(START, first_name)
    for each, branch in then.items():
        graph.add_node(each, branch)
        graph.add_edge(first_name, each)
        graph.set_finish_point(each)
    return Subgraph(
        graph.compile(name=name),
        lambda state: {key: state[key] for key in ("task", "planning") if state.get(key)},
        lambda found: found,
    )
