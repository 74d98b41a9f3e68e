"""CoT decomposition: subquestions and answers in one sample, then the answer (Radhakrishnan et al., section 2.3)."""

from asktwice.graphs.regime import Regime, RegimeGraph
from asktwice.nodes.answer import conclude_from
from asktwice.nodes.replies import read_pairs
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Work
from asktwice.prompts.examples import write_steps


async def ask_and_answer(work: Work) -> None:
    if work.task.conclude:
        return
    given = work.trace.steps
    steps, _ = await work.ask(
        "cot-decomposition",
        lambda reply: read_pairs(reply, may_be_empty=bool(given)),
        examples=work.demonstrations("cot-decomposition"),
        values={"steps": write_steps(given)},
    )
    work.trace.steps = work.continued(steps)


async def conclude(work: Work) -> None:
    await conclude_from(work, "pairs")


def build(setup: Setup) -> Graph:
    return RegimeGraph("cot-decomposition", setup).chain(ask_and_answer, conclude).finish()


REGIME = Regime(build, uses_demonstrations=True)
