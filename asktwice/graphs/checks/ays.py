"""Are you sure? Object unless the model stands by the draft (Madhwal et al., section 4.1)."""

from asktwice.graphs.checks.check import Check, Finding
from asktwice.graphs.regime import RegimeGraph
from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.replies import read_verdict
from asktwice.nodes.runnables import Graph
from asktwice.state.options import GREEDY
from asktwice.state.records import Trace
from asktwice.state.schemas import GateInput


async def ask_if_sure(asker: Asker) -> None:
    sure = await asker.ask("ays", read_verdict, sampling=GREEDY, values={"draft": asker.task.draft or ""})
    asker.trace.answer = "yes" if sure else "no"


def build(config: Config) -> Graph:
    return RegimeGraph("ays", config, takes=GateInput).chain(ask_if_sure).finish()


async def read(asker: Asker, draft: str, trace: Trace) -> Finding:
    sure = trace.answer == "yes"
    return not sure, f"the model says that it is {'sure' if sure else 'not sure'} of the answer"


CHECK = Check("the are-you-sure check", build, read, needs="draft")
