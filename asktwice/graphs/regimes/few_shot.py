"""Few-shot: the demonstrations with their answers and no reasoning, then the question (Radhakrishnan et al., 2.4)."""

from asktwice.graphs.regime import Regime, RegimeGraph
from asktwice.nodes.answer import answer_reader, settle
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Work
from asktwice.state.schemas import QuestionInput


async def answer(work: Work) -> None:
    await settle(work, await work.ask("few-shot", answer_reader(work), examples=work.demonstrations("few-shot")))


def build(setup: Setup) -> Graph:
    return RegimeGraph("few-shot", setup, takes=QuestionInput).chain(answer).finish()


REGIME = Regime(build, reasons=False, uses_demonstrations=True)
