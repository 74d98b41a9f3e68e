"""Writes steps and demonstrations out in the form that each prompt shows and expects."""

import functools
import tomllib
from collections.abc import Callable, Iterator, Sequence
from string import ascii_uppercase as LETTERS
from typing import Any

from asktwice.prompts.library import FOLDER, Example
from asktwice.state.demonstrations import REFERENCE, Demonstration, IdkDemonstration
from asktwice.state.records import Step
from asktwice.state.task import pose

DONE = "DONE"


def _read(file: str) -> list[dict[str, Any]]:
    return list(tomllib.loads((FOLDER / file).read_text("utf-8"))["demonstration"])


@functools.cache
def bundled_demonstrations(*, compact: bool) -> tuple[Demonstration, ...]:
    every = (Demonstration(**table) for table in _read("demonstrations.toml"))
    return tuple(each for each in every if each.compact or not compact)


@functools.cache
def bundled_idk_demonstrations() -> tuple[IdkDemonstration, ...]:
    return tuple(IdkDemonstration(**table) for table in _read("idk.toml"))


def bundled(compact: bool) -> dict[str, object]:
    """Both sets as JSON data."""
    return {
        "demonstrations": [each.model_dump(mode="json") for each in bundled_demonstrations(compact=compact)],
        "idk_demonstrations": [each.model_dump(mode="json") for each in bundled_idk_demonstrations()],
    }


def write_steps(steps: Sequence[Step]) -> str:
    """Subquestions as Q and A lines; sentences of thought as a numbered list."""
    return "\n".join(
        f"Q: {step.question}\nA: {step.answer}" if step.question else f"{number}. {step.answer}"
        for number, step in enumerate(steps, 1)
    )


def write_list(subquestions: Sequence[str], start: int = 1) -> str:
    return "\n".join(f"{number}. {text}" for number, text in enumerate(subquestions, start))


def write_agenda(answered: Sequence[Step], still_open: Sequence[str]) -> str:
    done = write_list([f"{step.question} Answer: {step.answer}" for step in answered])
    return f"Answered:\n{done or 'none'}\nOpen:\n{write_list(still_open, len(answered) + 1) or 'none'}"


class Shown:
    """A demonstration in the form of the question at hand: with its options, or open."""

    def __init__(self, source: Demonstration, *, multiple_choice: bool) -> None:
        self.source = source
        if multiple_choice:
            self.question = pose(source.question, source.choices)
            self.answer = f"({LETTERS[source.choices.index(source.answer)]}) {source.answer}"
        else:
            self.question, self.answer = source.open_question or source.question, source.answer
        self.thoughts = [Step(answer=step.thought) for step in source.steps]
        self.pairs = [
            Step(question=self.fill(step.question, len(source.steps)), answer=step.answer) for step in source.steps
        ]

    def fill(self, subquestion: str, known: int) -> str:
        """Put in the answers of the first `known` steps."""
        steps = self.source.steps
        return REFERENCE.sub(
            lambda found: steps[int(found[1]) - 1].answer if int(found[1]) <= known else found[0], subquestion
        )

    def example(self, reply: str, **values: str) -> Example:
        return {"question": self.question, "steps": "", "reply": reply, **values}


def _rounds(shown: Shown) -> Iterator[Example]:
    """The turns of the update prompt: after each round of answers, what is left to ask."""
    asked = [step.question for step in shown.source.steps]
    known = 0
    while known < len(asked):
        before = known
        while known < len(asked) and not REFERENCE.search(shown.fill(asked[known], before)):
            known += 1
        agenda = write_agenda(shown.pairs[:known], [shown.fill(text, before) for text in asked[known:]])
        left = write_list([shown.fill(text, known) for text in asked[known:]], known + 1)
        yield shown.example(left or DONE, agenda=agenda)


def _run_out(demonstrations: Sequence[Shown]) -> list[Example]:
    """One turn whose list has run out too early, or else "Open: none" would always be answered with DONE."""
    for shown in (each for each in demonstrations if len(each.pairs) > 1):
        *answered, last = shown.pairs
        return [shown.example(write_list([last.question], len(shown.pairs)), agenda=write_agenda(answered, []))]
    return []


Renderer = Callable[[Shown], list[Example]]

RENDERERS: dict[str, Renderer] = {
    "few-shot": lambda shown: [shown.example(shown.answer)],
    "cot": lambda shown: [shown.example(write_steps(shown.thoughts))],
    "cot-decomposition": lambda shown: [shown.example(f"{write_steps(shown.pairs)}\n{DONE}")],
    "self-ask": lambda shown: [shown.example(f"{write_steps(shown.pairs)}\nFinal answer: {shown.answer}")],
    "decompose": lambda shown: [shown.example(write_list([step.question for step in shown.source.steps]))],
    "update": lambda shown: list(_rounds(shown)),
    "conclude-from-thoughts": lambda shown: [shown.example(shown.answer, steps=write_steps(shown.thoughts))],
    "conclude-from-pairs": lambda shown: [shown.example(shown.answer, steps=write_steps(shown.pairs))],
}


@functools.lru_cache(maxsize=128)
def render_examples(form: str, demonstrations: tuple[Demonstration, ...], *, multiple_choice: bool) -> list[Example]:
    shown = [Shown(source, multiple_choice=multiple_choice) for source in demonstrations]
    examples = [example for each in shown for example in RENDERERS[form](each)]
    return [*_run_out(shown[1:] or shown), *examples] if form == "update" else examples
