"""Incremental: a fresh call for each step of the plan, then one that answers from the chain (Madhwal et al., 2)."""

from asktwice.graphs.regime import Regime, RegimeGraph
from asktwice.nodes.answer import recompose
from asktwice.nodes.answer_subquestion import follow_plan
from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.planner import plan, plan_of
from asktwice.nodes.runnables import Graph


async def answer_subquestion(asker: Asker) -> None:
    """All steps run in this one node: as graph steps, a fast chain would have to wait for a slow one."""
    if asker.task.conclude:
        return
    steps = plan_of(asker)
    answer = await follow_plan(asker, steps)
    single_value = steps.steps[-1].is_single and "; " not in answer
    if single_value and not asker.config.options.recompose and not asker.task.choices:
        asker.trace.answer = answer


def build(config: Config) -> Graph:
    return RegimeGraph("incremental", config).chain(plan, answer_subquestion, recompose).finish()


REGIME = Regime(build, uses_plan=True)
