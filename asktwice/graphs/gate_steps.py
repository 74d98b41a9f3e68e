"""What a gate does at each step. `gate.py` wires the steps into a graph, and `flat.py` calls them in a batch run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from asktwice.errors import InputError
from asktwice.extend.registry import CHECKS
from asktwice.graphs.branches import Branch, build_branches
from asktwice.graphs.log import record
from asktwice.graphs.telemetry import describe
from asktwice.models.allowance import Allowance
from asktwice.nodes.abstain import abstain, worded
from asktwice.nodes.config import Config
from asktwice.nodes.decision_rules import CONFIDENCE, GROUNDED, Evidence, Method
from asktwice.nodes.judge import judge, task_of
from asktwice.nodes.runnables import Node
from asktwice.state.records import Signal, Trace
from asktwice.state.schemas import BranchState, Data, GateState
from asktwice.state.task import Task
from asktwice.store.log import Log


class Stage(NamedTuple):
    """Branches that run side by side, and the judge that waits for them all."""

    branches: dict[str, Branch]
    judge: Node


class GateSteps:
    """`stages` has the first stage of the method and of each of its alternatives, by their names."""

    def __init__(self, config: Config, method: Method, log: Log | None = None, *, flat: bool = False) -> None:
        self.config = replace(config, logprobs=config.logprobs or CONFIDENCE in method.checks)
        self._method, self._log, self._flat = method, log, flat
        self.stages = {each.name: self._stage(each.checks, first=True) for each in (method, *method.alternatives)}
        self.tiebreak = self._stage(method.tiebreak, first=False) if method.tiebreak else None

    async def read_question(self, state: GateState) -> Data:
        """Check the input, and clear what an earlier question left on the thread."""
        task, method = Task.read(state), self._method
        if task.context is None and GROUNDED in method.checks:
            raise InputError(f"The method {method.name} needs a context: pass `context`, or --context FILE.")
        if not any(CHECKS[name].writer for name in method.for_task(task).checks):
            task.draft = task.draft.strip()
        return {"task": task.model_dump(), **dict.fromkeys(("traces", "planning", "signals", "decision"))}

    def method_for(self, state: BranchState) -> Method:
        return self._method.for_task(Task.model_validate(state["task"])) if self._method.alternatives else self._method

    def needs_tiebreak(self, state: BranchState) -> bool:
        method = self.method_for(state)
        return method.needs(_evidence(state, task_of(state))) != method.checks

    async def decide(self, state: BranchState) -> Data:
        task, config = task_of(state), self.config
        decision = abstain(self.method_for(state), _evidence(state, task), config.model.name, config.options)
        allowance = Allowance.current()
        describe(await worded(decision.stamp(allowance.seconds, allowance.decision_id), config.abstain_message))
        record(self._log, decision, task)
        return {"decision": decision.model_dump()}

    def _stage(self, names: Sequence[str], *, first: bool) -> Stage:
        checks = [CHECKS[name] for name in names]
        branches = build_branches(self.config, checks, with_direct=first, flat=self._flat)
        return Stage(branches, Node(partial(judge, self.config, checks, first)))


def _evidence(state: BranchState, task: Task) -> Evidence:
    planning = Trace.model_validate(state["planning"] or {})
    names = sorted(state["traces"], key=lambda name: name != "direct")
    traces = {name: Trace.model_validate(state["traces"][name]) for name in names}
    traces |= {"planner": planning} if planning.stopped else {}
    signals = {name: Signal.model_validate(signal) for name, signal in state["signals"].items()}
    return Evidence(task.question, task.draft or None, signals, traces, planning.plan)
