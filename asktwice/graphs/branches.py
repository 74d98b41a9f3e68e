"""Arranges a method's checks into branches that run side by side, each a compiled subgraph.

LangGraph ends a step only when all its nodes have. So whatever must wait for the draft or for the plan goes inside
that branch, where it holds up no other.

A `flat` branch, for `flat.py`, calls the same nodes without a subgraph.
"""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.graph import START, StateGraph

from asktwice.graphs.regime import compile_regime, perform, regime_nodes
from asktwice.graphs.regimes.direct import DIRECT
from asktwice.nodes import planner
from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.contracts import Regime, RegisteredCheck
from asktwice.nodes.judge import run_check, task_of
from asktwice.nodes.runnables import Node, Subgraph
from asktwice.state.records import Trace
from asktwice.state.schemas import BranchState, Data, Findings
from asktwice.state.task import Task

Branch = Runnable[Any, Data]


def build_branches(
    config: Config, checks: Sequence[RegisteredCheck], *, with_direct: bool, flat: bool = False
) -> dict[str, Branch]:
    route, join = partial(_route, config=config, flat=flat), partial(_group, flat=flat)
    free: dict[str, Branch] = {}
    planned: dict[str, Branch] = {}
    drafted: dict[str, Branch] = {}
    for check in checks:
        group = drafted if not check.route or check.route.needs_draft else planned if check.uses_plan else free
        group[check.name] = route(check.route) if check.route else _alone(check, config)
    branches = {"decomposed": join("decomposed", "plan", _plan(config), planned), **free} if planned else free
    if not with_direct:
        return {**drafted, **branches}
    direct = route(next((check.writer for check in checks if check.writer), DIRECT))
    if drafted:
        return {"drafted": join("drafted", "direct", direct, drafted), **branches}
    return {"direct": direct, **branches}


async def side_by_side(nodes: Iterable[Branch], state: Data) -> Data:
    """The state after one step of a flat gate."""
    return _merged(state, *await _updates(nodes, state))


async def _updates(nodes: Iterable[Branch], state: Data) -> list[Data]:
    return await asyncio.gather(*(node.ainvoke(state) for node in nodes))


def _merged(state: Data, *updates: Data) -> Data:
    """Each field of `Findings` is a dictionary, and `planning` has one writer."""
    for update in updates:
        state = state | {field: (state.get(field) or {}) | found for field, found in update.items()}
    return state


def _route(regime: Regime, config: Config, flat: bool) -> Branch:
    """A regime as a node. It is skipped where what it needs is missing, and Direct where the caller gave a draft."""

    def enter(state: BranchState) -> Data | None:
        task = {**state["task"], "draft": task_of(state).draft if regime.needs_draft else ""}
        if regime.uses_plan:
            plan = (state["planning"] or {})["plan"]
            return plan and {**task, "plan": plan["text"]}
        idle = not task["draft"] if regime.needs_draft else regime.name == DIRECT.name and state["task"]["draft"]
        return None if idle else {**task, "plan": None}

    def leave(output: Data) -> Data:
        """The decision holds the plan once, for all its traces."""
        return {"traces": {regime.name: {**output["trace"], "plan": None}}}

    if not flat or regime.wire:
        return Subgraph(compile_regime(regime, config), enter, leave, route=regime.name)
    nodes = regime_nodes(regime, config).values()

    async def in_order(state: BranchState) -> Data:
        if (own := enter(state)) is None:
            return {}
        for node in nodes:
            own |= await node.ainvoke(own)
        return leave(own)

    return Node(in_order)


def _alone(check: RegisteredCheck, config: Config) -> Branch:
    """A check with no route gives its signal as soon as there is a draft. It is handed Direct's trace."""

    async def run(state: BranchState) -> Data:
        task = task_of(state)
        drafted = Trace.model_validate(state["traces"].get(DIRECT.name, {}))
        signal = await run_check(config, check, task, drafted) if task.draft else None
        return {"signals": {check.name: signal.model_dump()}} if signal else {}

    return Node(run)


def _plan(config: Config) -> Branch:
    async def plan(state: BranchState) -> Data:
        if state.get("planning"):
            return {}
        asker = Asker(config, Task.model_validate(state["task"]))
        await perform(planner.plan, asker)
        return {"planning": asker.trace.model_dump()}

    return Node(plan)


def _group(name: str, first_name: str, first: Branch, then: Mapping[str, Branch], flat: bool) -> Branch:
    """One node, and after it, side by side, those that need its result."""

    async def in_order(state: Data) -> Data:
        found = await first.ainvoke(state)
        return _merged(found, *await _updates(then.values(), _merged(state, found)))

    if flat:
        return Node(in_order)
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
