"""The judges: whether two answers agree, whether one is right, and whether a reply is an answer at all.

Rules settle the clear cases for free, and the judge model the rest. With no judge model, the rules guess.
"""

from collections.abc import Sequence
from typing import NamedTuple

from asktwice.matching import compare, declines, guess, guess_correct
from asktwice.nodes.asker import Asker
from asktwice.nodes.replies import find_choice, read_verdict


class Verdict(NamedTuple):
    same: bool
    guessed: bool = False

    @property
    def caveat(self) -> str:
        return " (the rules had to guess)" if self.guessed else ""


async def agree(asker: Asker, first: str, second: str) -> Verdict:
    """The consistency judge. Raises a CallError where the judge model fails or cannot tell."""
    question, choices, tolerance = asker.task.question, asker.task.choices, asker.config.options.tolerance
    if choices:
        picked = [answer if answer in choices else find_choice(answer, choices) for answer in (first, second)]
        if None not in picked:
            return Verdict(picked[0] == picked[1])
    if (clear := compare(first, second, question, tolerance=tolerance)) is not None:
        return Verdict(clear)
    if asker.config.judge is None:
        return Verdict(guess(first, second, question, tolerance=tolerance), guessed=True)
    values = {"first": first, "second": second, "tolerance": _margin(tolerance)}
    return Verdict(await asker.consult("consistency", read_verdict, asker.config.judge, **values))


async def grade(asker: Asker, answer: str, gold: Sequence[str]) -> Verdict:
    """The correctness judge, for evaluations only: no graph calls it. `gold` holds the answer and its aliases."""
    if asker.task.choices:
        return Verdict(answer in gold)
    question, tolerance = asker.task.question, asker.config.options.tolerance
    clear = {answer == reference or compare(answer, reference, question, tolerance=tolerance) for reference in gold}
    if True in clear or None not in clear:
        return Verdict(True in clear)
    if asker.config.judge is None:
        return Verdict(any(guess_correct(answer, each, question, tolerance=tolerance) for each in gold), guessed=True)
    values = {"gold": "\nReference: ".join(gold), "answer": answer, "tolerance": _margin(tolerance)}
    return Verdict(await asker.consult("correctness", read_verdict, asker.config.judge, **values))


def _margin(tolerance: float | None) -> str:
    if tolerance is None:
        return "within 5% or 0.5, whichever is more"
    return f"within {100 * tolerance:g}%" if tolerance else "only where they are exactly equal"


async def is_decline(asker: Asker, answer: str, question: str) -> bool:
    """A bare "Unknown" or "None" counts as a decline unless the judge model says that it is the answer itself."""
    clear = declines(answer)
    if clear is not None or asker.config.judge is None:
        return clear is not False

    def read(reply: str) -> bool:
        """A judge that only repeats the word has not vouched for it."""
        return reply.strip(" .").casefold() != answer.casefold() and read_verdict(reply)

    return not await asker.consult("real-answer", read, asker.config.judge, question=question, answer=answer)
