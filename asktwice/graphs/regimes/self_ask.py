"""Self-ask: in one sample, the model writes its own subquestions, their answers and the final answer.

This is the model-generated decomposition in the release of Madhwal et al.
"""

from asktwice.graphs.regime import Regime, RegimeGraph
from asktwice.nodes.answer import answer_reader, conclude_from, settle
from asktwice.nodes.replies import Unreadable, read_pairs
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Work
from asktwice.prompts.examples import write_steps


async def ask_and_answer(work: Work) -> None:
    if work.task.conclude:
        return
    given = work.trace.steps
    steps, final = await work.ask(
        "self-ask",
        lambda reply: read_pairs(reply, may_be_empty=bool(given)),
        examples=work.demonstrations("self-ask"),
        values={"steps": write_steps(given)},
    )
    work.trace.steps = work.continued(steps)
    try:
        answer = answer_reader(work)(final or "")
    except Unreadable:
        return
    await settle(work, answer)


async def conclude(work: Work) -> None:
    """Needed only where the sample gave no readable final answer, or the caller said to conclude at once."""
    await conclude_from(work, "pairs")


def build(setup: Setup) -> Graph:
    return RegimeGraph("self-ask", setup).chain(ask_and_answer, conclude).finish()


REGIME = Regime(build, uses_demonstrations=True)
