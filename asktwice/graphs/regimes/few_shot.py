"""Few-shot: the demonstrations with their answers and no reasoning, then the question (Radhakrishnan et al., 2.4)."""

from asktwice.graphs.regime import Regime, RegimeGraph
from asktwice.nodes.answer import answer_reader, settle
from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.runnables import Graph
from asktwice.state.schemas import QuestionInput


async def answer(asker: Asker) -> None:
    await settle(asker, await asker.ask("few-shot", answer_reader(asker), examples=asker.demonstrations("few-shot")))


def build(config: Config) -> Graph:
    return RegimeGraph("few-shot", config, takes=QuestionInput).chain(answer).finish()


REGIME = Regime(build, reasons=False, uses_demonstrations=True)
