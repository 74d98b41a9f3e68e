"""Worked examples, held as data so that each few-shot regime can render the same set in its own way."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field, model_validator

REFERENCE = re.compile(r"#(\d{1,4})\b")


class DemonstrationStep(BaseModel):
    """One step, as a subquestion with its answer and as a sentence of thought.

    `question` cites earlier steps as `#1`. A step that is `about` an option moves when that option does.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    question: str
    answer: str
    thought: str
    about: str | None = None


class Demonstration(BaseModel):
    """A question with its reasoning. No step names an option's letter, so the options can come in any order.

    `open_question` words the question for use without options, where `question` would not do.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    question: str
    open_question: str | None = None
    choices: tuple[str, ...] = Field(min_length=2, max_length=26)
    answer: str
    steps: tuple[DemonstrationStep, ...] = Field(min_length=1)
    compact: bool = False

    @model_validator(mode="after")
    def _check_references(self) -> "Demonstration":
        if not {self.answer, *(step.about for step in self.steps if step.about)} <= set(self.choices):
            raise ValueError("`answer` and each `about` must be among the choices")
        for number, step in enumerate(self.steps, 1):
            if not all(0 < int(cited) < number for cited in REFERENCE.findall(step.question)):
                raise ValueError(f"step {number} cites a step that does not come before it")
        return self

    def reordered(self, choices: Sequence[str]) -> "Demonstration":
        """The same demonstration with its options in another order, and the steps about them in that order too."""
        slots = [at for at, step in enumerate(self.steps) if step.about]
        moved = iter(sorted(slots, key=lambda at: choices.index(self.steps[at].about)))
        order = [next(moved) if at in slots else at for at in range(len(self.steps))]

        def renumber(match: re.Match[str]) -> str:
            return f"#{order.index(int(match[1]) - 1) + 1}"

        steps = [
            self.steps[at].model_copy(update={"question": REFERENCE.sub(renumber, self.steps[at].question)})
            for at in order
        ]
        return self.model_copy(update={"choices": tuple(choices), "steps": tuple(steps)})


class IdkDemonstration(BaseModel):
    """An example for `ic-idk`. With no answer, it shows the model saying "I don't know"."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    question: str
    answer: str | None = None


class JudgeExample(BaseModel):
    """An example for the consistency judge: two answers, and whether they mean the same."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    question: str
    first: str
    second: str
    same: bool
    reason: str = ""

    @property
    def shown(self) -> dict[str, str]:
        reply = f"equivalent: {self.same:d}\n{self.reason}".strip()
        return {"question": self.question, "first": self.first, "second": self.second, "reply": reply}


class GraderExample(BaseModel):
    """An example for the grader: a gold answer, a model's answer, and whether that is correct."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    question: str
    gold: str
    answer: str
    correct: bool
    reason: str = ""

    @property
    def shown(self) -> dict[str, str]:
        reply = f"correct: {self.correct:d}\n{self.reason}".strip()
        return {"question": self.question, "gold": self.gold, "answer": self.answer, "reply": reply}
