"""Direct: one zero-shot call for a short answer. It is the gate's draft, and both papers' baseline."""

from asktwice.graphs.regime import Regime, RegimeGraph
from asktwice.nodes.answer import answer_reader, settle
from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.runnables import Graph
from asktwice.state.schemas import QuestionInput


async def answer(asker: Asker) -> None:
    await settle(asker, await asker.ask("direct", answer_reader(asker)))


def build(config: Config) -> Graph:
    return RegimeGraph("direct", config, takes=QuestionInput).chain(answer).finish()


REGIME = Regime(build, reasons=False)
