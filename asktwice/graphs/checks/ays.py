"""Are you sure? Object unless the model stands by the draft (Madhwal et al., section 4.1)."""

from asktwice.graphs.checks.check import Check, Finding
from asktwice.graphs.regime import RegimeGraph
from asktwice.nodes.replies import read_verdict
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Work
from asktwice.state.options import GREEDY
from asktwice.state.records import Trace
from asktwice.state.schemas import GateInput


async def ask_if_sure(work: Work) -> None:
    sure = await work.ask("ays", read_verdict, sampling=GREEDY, values={"draft": work.task.draft or ""})
    work.trace.answer = "yes" if sure else "no"


def build(setup: Setup) -> Graph:
    return RegimeGraph("ays", setup, takes=GateInput).chain(ask_if_sure).finish()


async def read(work: Work, draft: str, trace: Trace) -> Finding:
    sure = trace.answer == "yes"
    return not sure, f"the model says that it is {'sure' if sure else 'not sure'} of the answer"


CHECK = Check("the are-you-sure check", build, read, needs="draft")
