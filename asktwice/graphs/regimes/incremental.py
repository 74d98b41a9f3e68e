"""Incremental: a fresh call for each step of the plan, then one that answers from the chain (Madhwal et al., 2)."""

from asktwice.graphs.regime import Regime, RegimeGraph
from asktwice.nodes.answer import recompose
from asktwice.nodes.answer_subquestion import follow_plan
from asktwice.nodes.planner import plan, plan_of
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Work


async def answer_subquestion(work: Work) -> None:
    """All steps run in this one node: as graph steps, a fast chain would have to wait for a slow one."""
    if work.task.conclude:
        return
    steps = plan_of(work)
    answer = await follow_plan(work, steps)
    single_value = steps.steps[-1].is_single and "; " not in answer
    if single_value and not work.setup.options.recompose and not work.task.choices:
        work.trace.answer = answer


def build(setup: Setup) -> Graph:
    return RegimeGraph("incremental", setup).chain(plan, answer_subquestion, recompose).finish()


REGIME = Regime(build, uses_plan=True)
