"""The gate (Madhwal et al., figure 3): Direct and the checks' branches in parallel, then judge, then abstain."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Unpack, cast

from langgraph.graph import START, StateGraph

from asktwice.errors import InputError
from asktwice.graphs.compiled import Gate, as_gate
from asktwice.graphs.gate_steps import GateSteps, Stage
from asktwice.graphs.log import open_log
from asktwice.graphs.methods import choose_method
from asktwice.graphs.policy import apply_policy
from asktwice.models.names import ModelLike
from asktwice.nodes.config import NLI, RULES, CommonSettings, Config, Judge, RegimeSettings
from asktwice.nodes.decision_rules import AUTO, GROUNDED, Method
from asktwice.nodes.routes import DECOMPOSED
from asktwice.nodes.runnables import Node
from asktwice.state.options import Limits
from asktwice.state.policy import AMONG, Policy
from asktwice.state.schemas import BranchState, GateInput, GateOutput, GateState
from asktwice.store.log import Log


class Settings(RegimeSettings, total=False):
    """The keyword arguments of `build_gate`, `ask` and `aask`."""

    method: str | Sequence[str] | None
    policy: str | Path | Policy | None
    override_policy: bool
    deadline: float | None
    max_cost: float | None
    cache: bool
    concurrency: int | None
    log: str | Path | None


def build_gate(
    model: ModelLike | None = None,
    method: str | Sequence[str] | None = None,
    judge: ModelLike | Judge | None = None,
    *,
    policy: str | Path | Policy | None = None,
    override_policy: bool = False,
    deadline: float | None = None,
    max_cost: float | None = None,
    cache: bool = False,
    concurrency: int | None = None,
    log: str | Path | None = None,
    **settings: Unpack[CommonSettings],
) -> Gate:
    """Compile the gate: a graph from `{"question": ...}` to `{"decision": ...}`, which is plain JSON data.

    Its input may also hold `choices`, a `plan` to follow, a `draft` to check in place of the model's own answer, and a
    `context` that the answer should rest on. A failed call gives a decision whose status is "error"; bad input or
    settings raise an AskTwiceError.

    Args:
        model: A name such as `openai:NAME`, or a chat model. By default `ASKTWICE_MODEL`, or else `local`.
        method: A method, or checks joined by `+`. The default, `auto`, uses `grounded` with a context, `claims` for a
            long answer, and otherwise `dba-a` (`dba-i` for `local`).
        judge: What compares answers: a model, a function or `rules`. By default the model, or `rules` for `local`.
        policy: A file from `asktwice calibrate`. It sets the threshold and the default method.
        override_policy: Allows a policy made for another model or method, which voids its error bound.
        deadline: The seconds allowed for a whole decision.
        max_cost: The US dollars allowed for a decision. Calls in flight can exceed it.
        cache: Whether to keep the last 10,000 replies in memory and reuse them.
        concurrency: The most calls in flight to each model, shared by gates that give the same number.
        log: A folder that records every decision, with the users' text.
        settings: `verifier`, `doubted`, `timeout` and the other keys of `Settings`.

    A policy makes `doubt` a probability. It supplies a "rules" or "nli" judge or verifier where none is given, but
    never chooses a model. A reply from the cache is marked `reused`, and counts in neither `usage` nor `max_cost`. The
    limit on calls in flight falls after a 429 and climbs back.

    Past `deadline` or `max_cost`, the decision is an error whose fault has the kind "deadline" or "budget", unless the
    checks that finished settle it whatever the others would have said. A route that still needs the judge model has
    not finished. `weighted`, a rule of your own and a claim-by-claim check are never settled in part.
    """
    if isinstance(policy, str | Path):
        policy = Policy.read(policy)
    if isinstance(policy, Policy):
        method = policy.method if method is None and AMONG not in policy.conditions else method
        judge = RULES if judge is None and policy.conditions.get("judge") == RULES else judge
        fitted = str(policy.conditions.get("verifier"))
        if settings.get("verifier") is None and fitted.partition(" ")[0] in (RULES, NLI):
            settings["verifier"] = fitted.replace(" ", ":", 1)
    elif policy is not None:
        raise InputError(f"A policy is the path of a file from `asktwice calibrate`, not {type(policy).__name__}.")
    limits = Limits.read({"deadline": deadline, "max_cost": max_cost, "cache": cache, "concurrency": concurrency})
    config = Config.read(model, judge=judge, **settings).limited(limits, {"model": model, "judge": judge, **settings})
    chosen = choose_method(method, config)
    if config.options.suggest and len({*chosen.checks, *chosen.tiebreak} & {*DECOMPOSED}) < 2:
        raise InputError(f"A suggestion needs two decomposed routes, which {chosen.name} lacks. Use vote or weighted.")
    chosen = apply_policy(policy, config, chosen, override=override_policy) if policy else chosen
    for_context = method == AUTO or GROUNDED in chosen.checks or any(map(settings.get, ("verifier", "doubted")))
    return compile_gate(config, chosen, None if log is None else open_log(log, config, chosen), for_context=for_context)


def compile_gate(config: Config, method: Method, log: Log | None = None, *, for_context: bool = True) -> Gate:
    """A gate that is not built `for_context` takes none from the state of a host graph."""
    steps = GateSteps(config, method, log)

    async def choose(state: BranchState) -> Any:
        return stages[steps.method_for(state).name]

    def split(state: BranchState) -> list[str]:
        return tiebreak if steps.needs_tiebreak(state) else ["abstain"]

    graph = StateGraph(GateState, input_schema=GateInput, output_schema=GateOutput)
    graph.add_node("read_question", Node(steps.read_question))
    graph.add_edge(START, "read_question")
    stages = {method.name: _add_stage(graph, steps.stages[method.name])}
    graph.add_node("abstain", Node(steps.decide))
    for other in method.alternatives:
        stages[other.name] = _add_stage(graph, steps.stages[other.name], f"{other.name}_")
        graph.add_edge(f"{other.name}_judge", "abstain")
    if method.alternatives:
        graph.add_conditional_edges("read_question", cast(Any, Node(choose)), list(chain(*stages.values())))
    else:
        for branch in stages[method.name]:
            graph.add_edge("read_question", branch)
    if steps.tiebreak:
        tiebreak = _add_stage(graph, steps.tiebreak, "tiebreak_")
        graph.add_conditional_edges("judge", split, [*tiebreak, "abstain"])
    graph.add_edge("tiebreak_judge" if steps.tiebreak else "judge", "abstain")
    graph.set_finish_point("abstain")
    return as_gate(graph, steps.config, method, log, for_context=for_context)


def _add_stage(graph: StateGraph[Any, Any, Any, Any], stage: Stage, prefix: str = "") -> list[str]:
    """Returns the names of the stage's branches."""
    for name, branch in stage.branches.items():
        graph.add_node(prefix + name, branch)
        # One superstep, so the judge runs once. With a joint edge, a pause in `langgraph dev` names no next node.
        graph.add_edge(prefix + name, f"{prefix}judge")
    graph.add_node(f"{prefix}judge", stage.judge)
    return [prefix + name for name in stage.branches]
