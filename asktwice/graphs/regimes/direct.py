"""Direct: one zero-shot call for a short answer. It is the gate's draft, and both papers' baseline."""

from asktwice.graphs.regime import Regime, RegimeGraph
from asktwice.nodes.answer import answer_reader, settle
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Work
from asktwice.state.schemas import QuestionInput


async def answer(work: Work) -> None:
    await settle(work, await work.ask("direct", answer_reader(work)))


def build(setup: Setup) -> Graph:
    return RegimeGraph("direct", setup, takes=QuestionInput).chain(answer).finish()


REGIME = Regime(build, reasons=False)
