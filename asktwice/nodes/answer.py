"""The calls that give a question's final answer: at once, or from the steps before it."""

from collections.abc import Callable

from asktwice.nodes.judge import is_decline
from asktwice.nodes.replies import read_answer, read_choice
from asktwice.nodes.work import Declined, Work, excerpt
from asktwice.prompts.examples import write_steps


def answer_reader(work: Work) -> Callable[[str], str]:
    """Reads an option's text for a multiple-choice question, and the bare answer for an open one."""
    if work.task.choices:
        return lambda reply: read_choice(reply, work.task.choices, work.task.question)
    return lambda reply: read_answer(reply, work.task.question)


async def settle(work: Work, answer: str) -> None:
    """End the trace with this answer, unless it only says that the model does not know."""
    if not work.task.choices and await is_decline(work, answer, work.task.question):
        raise Declined(excerpt(answer))
    work.trace.answer = answer


async def recompose(work: Work) -> None:
    """Answer from the chain of subanswers alone, with no demonstrations (Madhwal et al., appendix C.6)."""
    values = {"steps": write_steps(work.trace.steps)}
    await settle(work, await work.ask("recompose", answer_reader(work), values=values))


async def conclude_from(work: Work, form: str) -> None:
    """Answer from the reasoning, after demonstrations whose reasoning has the same form: "thoughts" or "pairs"."""
    examples = work.demonstrations(f"conclude-from-{form}")
    values = {"steps": write_steps(work.trace.steps)}
    await settle(work, await work.ask("conclude", answer_reader(work), examples=examples, values=values))
