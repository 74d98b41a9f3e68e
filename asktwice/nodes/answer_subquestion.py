"""Answers subquestions, each in a context that holds nothing else: not the question, nor another step."""

import asyncio

from asktwice.matching import declines
from asktwice.nodes.asker import Asker, Declined, excerpt, together
from asktwice.nodes.judges import is_decline
from asktwice.nodes.progress import announce
from asktwice.nodes.replies import Unreadable, read_answer
from asktwice.plans import Plan, PlanStep
from asktwice.state.records import Step

# A longer answer is a sentence, which would garble the question that it is put into.
LONGEST_VALUE_WORDS = 12


async def ask_alone(asker: Asker, subquestion: str, *, form: str = "", passed_on: bool = False) -> str:
    """The bare answer. One that is `passed_on` to a later step is asked for once more if it comes as a sentence."""
    complained = False

    def read(reply: str) -> str:
        nonlocal complained
        answer = read_answer(reply, subquestion)
        wordy = any(len(value.split()) > LONGEST_VALUE_WORDS for value in answer.split(";"))
        if passed_on and wordy and not complained and declines(answer) is False:
            complained = True
            raise Unreadable("Shorter, please: only the name, number or date.")
        return answer

    values = {"subquestion": subquestion, "form": f"Answer with {form}." if form else ""}
    return await asker.ask("subquestion", read, values=values)


async def follow_plan(asker: Asker, plan: Plan) -> str:
    """Ask each step as soon as those that it needs are answered, and return the last one's answer.

    Steps that are already in the trace are not asked again.
    """
    answers: dict[str, str] = {}
    pairs: dict[str, list[Step]] = {step.name: [] for step in plan.steps}
    given = list(asker.trace.steps)
    # Given steps are in the plan's order, so each plan step takes as many of them as it has questions.
    for step in plan.steps:
        if given:
            count = len(plan.fill(step, answers))
            pairs[step.name], given = given[:count], given[count:]
            answers[step.name] = "; ".join(dict.fromkeys(pair.answer for pair in pairs[step.name]))
    needed = {name for step in plan.steps for name in step.needs}
    running: dict[str, asyncio.Task[None]] = {}

    async def run(step: PlanStep) -> None:
        for name in step.needs:
            await running[name]
        announce("step", step=plan.steps.index(step) + 1)
        questions = plan.fill(step, answers)[len(pairs[step.name]) :]
        replies = await together(
            ask_alone(asker, question, form=step.form, passed_on=step.name in needed) for question in questions
        )
        for question, reply in zip(questions, replies, strict=True):
            pairs[step.name].append(Step(question=question, answer=step.normalise(reply)))
            if await is_decline(asker, reply, question):
                raise Declined(f"{excerpt(reply)} to {excerpt(question)}")
        answers[step.name] = "; ".join(dict.fromkeys(pair.answer for pair in pairs[step.name]))

    running.update({step.name: asyncio.create_task(run(step)) for step in plan.steps})
    try:
        await together(running.values())
    finally:
        asker.trace.steps = [*(pair for step in plan.steps for pair in pairs[step.name]), *given]
    return answers[plan.steps[-1].name]
