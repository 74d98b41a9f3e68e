"""The gate (Madhwal et al., figure 3): Direct and the checks' branches in parallel, then judge, then abstain."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from asktwice.errors import InputError
from asktwice.graphs.branches import build_branches, draft_of
from asktwice.graphs.methods import choose_method
from asktwice.graphs.policy import apply_policy
from asktwice.graphs.signals import read_signals
from asktwice.models.names import ModelLike
from asktwice.nodes.abstain import abstain
from asktwice.nodes.config import RULES, Config
from asktwice.nodes.decision_rules import Method
from asktwice.nodes.progress import announce, relay
from asktwice.nodes.routes import DECOMPOSED
from asktwice.nodes.runnables import Graph, Node, without_threads
from asktwice.state.policy import Policy
from asktwice.state.records import Signal, Trace
from asktwice.state.schemas import Data, GateInput, GateOutput, GateState
from asktwice.state.task import Task


class Builder(StateGraph[GateState, Any, GateInput, GateOutput]):
    """Every copy of a compiled graph keeps its builder, so that is where a gate's models and settings are found."""

    def __init__(self, config: Config, method: Method) -> None:
        super().__init__(GateState, input_schema=GateInput, output_schema=GateOutput)
        self.config, self.method = config, method


class Gate(CompiledStateGraph[Any, Any, Any, Any]):
    """A compiled graph that, as a node of another, reports its progress on that graph's stream."""

    builder: Builder

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with relay():
            return super().invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with relay():
            return await super().ainvoke(input, config, **kwargs)


def build_gate(
    model: ModelLike | None = None,
    method: str | Sequence[str] | None = None,
    judge: ModelLike | None = None,
    *,
    policy: str | Path | Policy | None = None,
    override_policy: bool = False,
    **settings: Any,
) -> Graph:
    """Compile the gate: a graph from `{"question": ...}` to `{"decision": ...}`, which is plain JSON data.

    Its input may also hold `choices`, a `plan` to follow, and a `draft` to check in place of the model's own answer.
    A failed call gives a decision whose status is "error"; bad input or settings raise an AskTwiceError.

    Args:
        model: A name such as "openai:NAME", or any BaseChatModel. By default ASKTWICE_MODEL, else "local".
        method: A method's name, or a list of checks of which none may object. By default "dba-a".
        judge: Another model, or "rules" for none. By default `model`.
        policy: A file from `asktwice calibrate`. It sets the threshold, makes `doubt` a probability, and supplies
            `method` where that is not given. It never chooses a model.
        override_policy: Use the policy with another model, method or second model, which voids its error bound.
        settings: `planner`, `timeout`, `reference_date` and the rest of docs/settings.md.

    The embedded model has defaults of its own: "dba-i" and "rules".
    """
    if isinstance(policy, str | Path):
        policy = Policy.read(policy)
    if isinstance(policy, Policy):
        method = policy.method if method is None else method
        judge = RULES if judge is None and policy.conditions.get("judge") == RULES else judge
    elif policy is not None:
        raise InputError(f"A policy is the path of a file from `asktwice calibrate`, not {type(policy).__name__}.")
    config = Config.read(model, judge=judge, **settings)
    chosen = choose_method(method, config)
    if config.options.suggest and len({*chosen.checks, *chosen.tiebreak} & {*DECOMPOSED}) < 2:
        raise InputError(f"A suggestion needs two decomposed routes, which {chosen.name} lacks. Use vote or weighted.")
    return compile_gate(config, apply_policy(policy, config, chosen, override=override_policy) if policy else chosen)


def compile_gate(config: Config, method: Method) -> Graph:
    async def decide(state: Data) -> Data:
        traces = {name: Trace.model_validate(trace) for name, trace in state["traces"].items()}
        planning = Trace.model_validate(state["planning"] or {})
        if planning.stopped:
            traces["planner"] = planning
        decision = abstain(
            method,
            question=state["task"]["question"],
            model=config.model.name,
            draft=draft_of(state),
            signals=_signals(state),
            traces=dict(sorted(traces.items(), key=lambda entry: entry[0] != "direct")),
            plan=planning.plan,
            message=config.options.abstain_message,
            suggesting=config.options.suggest,
        )
        return {"decision": decision.model_dump()}

    def split(state: Data) -> list[str]:
        return tiebreak if method.needs(_signals(state)) != method.checks else ["abstain"]

    graph = Builder(config, method)
    graph.add_node("read_question", Node(_read_question))
    graph.add_edge(START, "read_question")
    for branch in _add_stage(graph, config, method.checks, prefix=""):
        graph.add_edge("read_question", branch)
    graph.add_node("abstain", Node(decide))
    if method.tiebreak:
        tiebreak = _add_stage(graph, config, method.tiebreak, prefix="tiebreak_")
        graph.add_conditional_edges("judge", split, [*tiebreak, "abstain"])
    graph.add_edge("tiebreak_judge" if method.tiebreak else "judge", "abstain")
    graph.set_finish_point("abstain")
    return without_threads(Gate(**vars(graph.compile(name="gate"))))


async def _read_question(state: Data) -> Data:
    """Check the input, and clear what an earlier question left on the thread."""
    return {"task": Task.read(state).model_dump(), "traces": None, "planning": None, "signals": [], "decision": None}


def _add_stage(graph: Builder, config: Config, checks: Sequence[str], prefix: str) -> list[str]:
    """Add the branches of these checks and the judge that waits for them all. Returns the branches' names."""

    async def judge(state: Data) -> Data:
        announce("judging")
        signals = await read_signals(config, state, checks, with_draft=not prefix)
        return {"signals": [*state["signals"], *(signal.model_dump() for signal in signals)]}

    branches = {prefix + name: each for name, each in build_branches(config, checks, with_direct=not prefix).items()}
    for name, branch in branches.items():
        graph.add_node(name, branch)
        # One superstep, so the judge runs once. With a joint edge, a pause in `langgraph dev` names no next node.
        graph.add_edge(name, f"{prefix}judge")
    graph.add_node(f"{prefix}judge", Node(judge))
    return list(branches)


def _signals(state: Data) -> dict[str, Signal]:
    return {signal["check"]: Signal.model_validate(signal) for signal in state["signals"]}
