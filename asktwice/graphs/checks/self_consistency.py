"""Self-consistency: the draft and six samples, of which four must mean the same (Madhwal et al., appendix D.2)."""

from asktwice.extend import Signal, Task, Toolkit, check
from asktwice.matching import declines
from asktwice.nodes.answer import answer_reader
from asktwice.nodes.asker import Asker, Declined, together
from asktwice.nodes.contracts import Regime, uses
from asktwice.state.options import Sampling
from asktwice.state.records import Step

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


def tally(agreeing: int, guessed: bool = False) -> Signal:
    """The score is the share of samples that mean something else. The draft has a vote of its own."""
    return Signal(score=1 - agreeing / SAMPLES, objects=1 + agreeing < MAJORITY, finding="votes", guessed=guessed)


@check("self-consistency", route=Regime("self-consistency", (sample,), uses("direct"), reasons=False))
async def count_votes(task: Task, kit: Toolkit) -> Signal:
    """The gate releases only the draft, so the group that needs the majority is the draft's."""
    answers = [step.answer for step in kit.trace.steps]
    distinct = [answer for answer in dict.fromkeys(answers) if answer == task.draft or not declines(answer)]
    verdicts = dict(zip(distinct, await together(kit.agree(answer, task.draft) for answer in distinct), strict=True))
    return tally(sum(bool(verdicts.get(answer)) for answer in answers), any(each.guessed for each in verdicts.values()))
