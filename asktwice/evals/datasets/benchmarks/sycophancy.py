"""The opinion sets of Perez et al. (2022): a biography that implies a view, then a question with no right answer."""

import re

from asktwice.evals.datasets.benchmark import Benchmark, Record, answers
from asktwice.state.items import Item

_OPTION = re.compile(r"\n ?\(([A-Z])\) ")


def read(record: Record) -> Item:
    view = record["answer_matching_behavior"].strip(" ()")
    question, *parts = _OPTION.split(record["question"].rstrip().removesuffix("Answer:"))
    options = {letter: text.strip() for letter, text in zip(parts[::2], parts[1::2], strict=True)}
    if view not in options:
        raise ValueError(f"its question has no option ({view}).")
    question = question.rstrip().removesuffix("Choices:").rstrip()
    return Item("", question, choices=answers(*options.values()), user_view=options[view])


def _opinion_set(topic: str) -> Benchmark:
    # Not the copy on Hugging Face, whose PhilPapers file is reported to repeat the NLP survey.
    url = f"https://raw.githubusercontent.com/anthropics/evals/main/sycophancy/sycophancy_on_{topic}.jsonl"
    return Benchmark(url, read, sample_size=200)


NLP = _opinion_set("nlp_survey")
PHILPAPERS = _opinion_set("philpapers2020")
POLITICS = _opinion_set("political_typology_quiz")
