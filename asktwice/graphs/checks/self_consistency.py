"""Self-consistency: the draft and six samples, of which four must mean the same (Madhwal et al., appendix D.2)."""

from asktwice.graphs.checks.check import Check, Finding
from asktwice.graphs.regime import RegimeGraph
from asktwice.nodes.answer import answer_reader
from asktwice.nodes.judge import agree
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Declined, Work, together
from asktwice.state.answers import declines
from asktwice.state.options import Sampling
from asktwice.state.records import Step, Trace
from asktwice.state.schemas import QuestionInput

SAMPLES = 6
MAJORITY = 4
SAMPLING = Sampling(temperature=0.7)


async def sample(work: Work) -> None:
    """The samples are the trace's steps, and the commonest is its answer."""

    async def draw(number: int) -> str:
        try:
            return await work.ask("direct", answer_reader(work), sampling=SAMPLING, sample=number)
        except Declined:
            return "I don't know"

    answers = await together(map(draw, range(SAMPLES)))
    work.trace.steps = [Step(answer=answer) for answer in answers]
    work.trace.answer = max(answers, key=answers.count)


def build(setup: Setup) -> Graph:
    return RegimeGraph("self-consistency", setup, takes=QuestionInput).chain(sample).finish()


async def read(work: Work, draft: str, trace: Trace) -> Finding:
    """The gate releases only the draft, so the group that needs the majority is the draft's."""
    answers = [step.answer for step in trace.steps]
    distinct = [answer for answer in dict.fromkeys(answers) if answer == draft or not declines(answer)]
    verdicts = dict(zip(distinct, await together(agree(work, answer, draft) for answer in distinct), strict=True))
    votes = 1 + sum(verdicts[answer].same for answer in answers if answer in verdicts)
    caveat = max((verdict.caveat for verdict in verdicts.values()), default="")
    return votes < MAJORITY, f"{votes} of {SAMPLES + 1} answers mean the same as the draft, and {MAJORITY} must{caveat}"


CHECK = Check("the self-consistency check", build, read)
