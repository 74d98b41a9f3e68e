"""Self-consistency: the draft and six samples, of which four must mean the same (Madhwal et al., appendix D.2)."""

from asktwice.graphs.checks.check import Check, Finding
from asktwice.graphs.regime import RegimeGraph
from asktwice.matching import declines
from asktwice.nodes.answer import answer_reader
from asktwice.nodes.asker import Asker, Declined, together
from asktwice.nodes.config import Config
from asktwice.nodes.judges import agree
from asktwice.nodes.runnables import Graph
from asktwice.state.options import Sampling
from asktwice.state.records import Step, Trace
from asktwice.state.schemas import QuestionInput

SAMPLES = 6
MAJORITY = 4
SAMPLING = Sampling(temperature=0.7)


async def sample(asker: Asker) -> None:
    """The samples are the trace's steps, and the commonest is its answer."""

    async def draw(number: int) -> str:
        try:
            return await asker.ask("direct", answer_reader(asker), sampling=SAMPLING, sample=number)
        except Declined:
            return "I don't know"

    answers = await together(map(draw, range(SAMPLES)))
    asker.trace.steps = [Step(answer=answer) for answer in answers]
    asker.trace.answer = max(answers, key=answers.count)


def build(config: Config) -> Graph:
    return RegimeGraph("self-consistency", config, takes=QuestionInput).chain(sample).finish()


async def read(asker: Asker, draft: str, trace: Trace) -> Finding:
    """The gate releases only the draft, so the group that needs the majority is the draft's."""
    answers = [step.answer for step in trace.steps]
    distinct = [answer for answer in dict.fromkeys(answers) if answer == draft or not declines(answer)]
    verdicts = dict(zip(distinct, await together(agree(asker, answer, draft) for answer in distinct), strict=True))
    votes = 1 + sum(verdicts[answer].same for answer in answers if answer in verdicts)
    caveat = max((verdict.caveat for verdict in verdicts.values()), default="")
    return votes < MAJORITY, f"{votes} of {SAMPLES + 1} answers mean the same as the draft, and {MAJORITY} must{caveat}"


CHECK = Check("the self-consistency check", build, read)
