"""Mintaka (Sen, Aji and Saffari, 2022), in its earlier and its current edition."""

import re
from typing import Any

from asktwice.evals.datasets.benchmark import Benchmark, Record, answers, depends_on_today
from asktwice.evals.datasets.cells import text_of
from asktwice.state.items import Item

# A spreadsheet turned many dates into 20-Oct-56 or Oct-56, which lose their century.
_MANGLED_DATE = re.compile(r"(?:\d\d?-)?[A-Za-z]{3}-\d\d?|\d\d?-[A-Za-z]{3}")


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, dict):
        label = value.get("label")
        return text_of(label.get("en") if isinstance(label, dict) else label)
    return text_of(value)


def _gold(answer: Record, is_count: bool) -> tuple[str, ...]:
    # A count's list and mention hold the things counted. A superlative's number is only its evidence.
    if is_count and answer.get("answerNum") is not None:
        return answers(answer["answerNum"])
    values = [_text(value) for value in answer["answer"] or []]
    # Several values are one answer together, so none is an alias by itself.
    typed = ", ".join(values) if all(values) else ""
    mention = text_of(answer["mention"])
    if answer["answerType"] == "entity":
        return answers(mention, typed)
    if typed and (is_count or _MANGLED_DATE.fullmatch(mention)):
        return (typed,)
    return answers(typed, mention)


def read(record: Record) -> Item | None:
    if depends_on_today(record["question"]):
        return None
    return Item(text_of(record["id"]), record["question"], _gold(record["answer"], record["complexityType"] == "count"))


BENCHMARK = Benchmark("https://raw.githubusercontent.com/amazon-science/mintaka/main/data/mintaka_dev.json", read)
