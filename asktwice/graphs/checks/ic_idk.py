"""In-context "I don't know": object if the model says so when shown that it may (Madhwal et al., section 4.1)."""

from asktwice.graphs.checks.check import Check, Finding
from asktwice.graphs.regime import RegimeGraph
from asktwice.nodes.answer import answer_reader, settle
from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.plan_faults import repeats
from asktwice.nodes.runnables import Graph
from asktwice.prompts.examples import bundled_idk_demonstrations
from asktwice.state.options import GREEDY
from asktwice.state.records import Trace
from asktwice.state.schemas import QuestionInput


async def answer_or_decline(asker: Asker) -> None:
    examples = [
        {"question": each.question, "reply": each.answer or "I don't know"}
        for each in asker.config.options.idk_demonstrations or bundled_idk_demonstrations()
        if not repeats(each.question, asker.task.question)
    ]
    await settle(asker, await asker.ask("ic-idk", answer_reader(asker), sampling=GREEDY, examples=examples))


def build(config: Config) -> Graph:
    return RegimeGraph("ic-idk", config, takes=QuestionInput).chain(answer_or_decline).finish()


async def read(asker: Asker, draft: str, trace: Trace) -> Finding:
    """As in the paper, only a decline objects. What the model answers is not compared with the draft."""
    return False, "the model answers even when it may say that it does not know"


CHECK = Check("the ic-idk check", build, read)
