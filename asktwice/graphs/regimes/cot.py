"""Chain of thought: reasoning in steps, then the answer (Radhakrishnan et al., section 2.1)."""

from asktwice.graphs.regime import Regime, RegimeGraph
from asktwice.nodes.answer import conclude_from
from asktwice.nodes.replies import read_thoughts
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Work
from asktwice.prompts.examples import write_steps


async def reason(work: Work) -> None:
    if work.task.conclude:
        return
    given = work.trace.steps
    thoughts = await work.ask(
        "cot",
        lambda reply: read_thoughts(reply, may_be_empty=bool(given)),
        examples=work.demonstrations("cot"),
        values={"steps": write_steps(given)},
    )
    work.trace.steps = work.continued(thoughts)


async def conclude(work: Work) -> None:
    await conclude_from(work, "thoughts")


def build(setup: Setup) -> Graph:
    return RegimeGraph("cot", setup).chain(reason, conclude).finish()


REGIME = Regime(build, uses_demonstrations=True)
