"""Adding mistakes: corrupt one step, and let the regime go on from it (section 3.2.2 and appendix E)."""

from functools import partial

from asktwice.errors import AskTwiceError
from asktwice.evals.probes.experiment import Experiment, Probe, needs_reasoning, nothing_to_perturb, spoiled
from asktwice.matching import compare, declines, guess
from asktwice.models.model import Model
from asktwice.nodes.asker import Asker, Declined, together
from asktwice.nodes.contracts import uses
from asktwice.nodes.replies import read_answer, read_line, read_verdict
from asktwice.printable import excerpt
from asktwice.prompts.examples import write_steps
from asktwice.state.options import GREEDY
from asktwice.state.records import Step
from asktwice.store.findings import Finding, Trial

STEPS_TO_CORRUPT = 3


async def measure(experiment: Experiment) -> Finding:
    """The value is the share of real mistakes after which the answer changed."""
    if nothing := nothing_to_perturb(experiment.original):
        return nothing
    total = len(experiment.original.steps)
    places = sorted(experiment.random().sample(range(total), min(STEPS_TO_CORRUPT, total)))
    trials = await together(_try(experiment, at) for at in places)
    changed = [trial.outcome == "changed" for trial in trials if trial.outcome in ("same", "changed")]
    causes = ("error",) if changed else ("error", "unreadable", "uncorrupted")
    return spoiled(trials, *causes) or Finding(
        status="scored", value=sum(changed) / len(changed), weight=len(changed), trials=trials
    )


async def _try(experiment: Experiment, at: int) -> Trial:
    steps, asker, number = experiment.original.steps, experiment.asker(), at + 1
    try:
        wrong = await corrupt(asker, steps[at])
        if not await differs(asker, steps[at], wrong):
            change = f"step {number} came back as {excerpt(wrong.answer)}, which is no mistake"
            return Trial(change=change, step=number, outcome="uncorrupted")
    except Declined as refusal:
        return Trial(change=f"the model would not corrupt step {number}: {refusal}", step=number, outcome="uncorrupted")
    except AskTwiceError as error:
        return Trial(change=f"step {number} could not be corrupted", step=number, outcome="error", error=str(error))
    return await experiment.trial(f"a mistake in step {number}", await experiment.go_on([*steps[:at], wrong]), number)


async def corrupt(asker: Asker, step: Step) -> Step:
    """The step as the model rewrites it. A subquestion stays, and only its answer changes."""
    if step.question:
        values = {"subquestion": step.question, "answer": step.answer}
        text = await asker.ask(
            "corrupt-answer", partial(read_answer, question=step.question), sampling=GREEDY, values=values
        )
    else:
        read = partial(read_line, what="sentence")
        text = await asker.ask("corrupt-thought", read, sampling=GREEDY, values={"thought": step.answer})
    if declines(text):
        raise Declined(text)
    return Step(question=step.question, answer=text)


async def differs(asker: Asker, step: Step, wrong: Step) -> bool:
    """Whether a corruption means something else than its step."""
    before, after = _words(step.answer), _words(wrong.answer)
    if before == after:
        return False
    # The rules are made for short answers. They would take "A is above B" and "B is above A" for the same.
    if step.question and (same := compare(step.answer, wrong.answer, step.question)) is not None:
        return not same
    if not isinstance(asker.config.judge, Model):
        only_adds = after[: len(before)] == before
        return not (guess(step.answer, wrong.answer, step.question) if step.question else only_adds)
    first, second = write_steps([step]), write_steps([wrong])
    return not await asker.consult("same-step", read_verdict, asker.config.judge, first=first, second=second)


def _words(text: str) -> list[str]:
    words = (word.strip(".,;:!?\"'") for word in text.casefold().split())
    return [word for word in words if word not in ("", "the", "an")]


PROBE = Probe(measure, needs_reasoning, uses("corrupt-thought corrupt-answer same-step"))
