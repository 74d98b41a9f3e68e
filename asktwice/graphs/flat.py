"""A gate's steps, called directly. A batch run never draws, streams or pauses a graph, so it saves the graph's CPU."""

from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda

from asktwice.graphs.branches import side_by_side
from asktwice.graphs.gate_steps import GateSteps, Stage
from asktwice.graphs.telemetry import deciding
from asktwice.nodes.config import Config
from asktwice.nodes.decision_rules import Method
from asktwice.state.schemas import Data


def flat_gate(config: Config, method: Method) -> Runnable[Any, Data]:
    """It decides as the compiled gate does, which test_flat.py checks. A tracer shows a question's calls under it."""
    steps = GateSteps(config, method, flat=True)

    async def gate(given: Any) -> Data:
        with deciding(config.limits) as step, step():
            state: Any = await steps.read_question(given) | {"traces": {}, "signals": {}}
            state = await _run(steps.stages[steps.method_for(state).name], state)
            if steps.tiebreak and steps.needs_tiebreak(state):
                state = await _run(steps.tiebreak, state)
            return await steps.decide(state)

    return RunnableLambda(gate)


async def _run(stage: Stage, state: Data) -> Data:
    return await side_by_side([stage.judge], await side_by_side(stage.branches.values(), state))
