"""The cells that say what an option does, shared by the sections that compare options."""

from itertools import chain

from asktwice.evals.report.blocks import UNDEFINED, Cell, Tone, address, number
from asktwice.evals.report.glossary import describe_method
from asktwice.evals.report.option import Option
from asktwice.evals.report.tally import Tally

STOPPED, LOST, MISSED, KEPT = "rightly withheld", "wrongly withheld", "wrongly answered", "rightly answered"
DOUBT = "Doubt runs from 0 (sure) to 1, and an answer with more than is allowed is withheld."
IMPORTED = "These are imported outputs: their calls leave out the planner and the judge, so a live gate makes more."


def meaning(option: Option, *, named: bool = True) -> str:
    """`named` gives the second model its name."""
    checks = dict.fromkeys(chain.from_iterable(option.rows["signals"]))
    return describe_method(option.method, option.settings.get("second_model") if named else None, checks)


def questions(option: Option, outcome: str, **filters: str) -> str:
    """The address of the questions with this outcome."""
    return address("questions", model=option.model, method=option.method, outcome=outcome, **filters)


def share(part: int, whole: int, tone: Tone, link: str = "") -> Cell:
    if not whole:
        return Cell(UNDEFINED, bar=0)
    return Cell(f"{part:,} of {whole:,} ({part / whole:.0%})", bar=part / whole, tone=tone, link=link * bool(part))


def outcomes(option: Option, tally: Tally, **filters: str) -> dict[str, str | Cell]:
    return {
        "Wrong answers stopped": share(tally.wrong_stopped, tally.wrong, "good", questions(option, STOPPED, **filters)),
        "Right answers lost": share(tally.right_lost, tally.right, "bad", questions(option, LOST, **filters)),
        "Wrong among answered": number(tally.error_among_answered, ".1%"),
    }


def doubt_allowed(option: Option) -> Cell:
    if not option.limit or option.limit.doubt is None:
        return Cell(UNDEFINED)
    return Cell(f"{option.limit.doubt:.3g}", warning="hindsight" * (option.basis == "observed"))


def by_column(lines: list[dict[str, str | Cell]]) -> tuple[list[str], list[list[str | Cell]]]:
    """A table's columns and rows. A column that a line lacks is left empty there."""
    longest = max(lines, key=len)
    columns = list(longest)
    return columns, [[line.get(column, "") for column in columns] for line in lines]
