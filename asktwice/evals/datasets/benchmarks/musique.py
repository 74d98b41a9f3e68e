"""MuSiQue (Trivedi et al., 2022), with the questions of its own decompositions as plans."""

import re

from asktwice.evals.datasets.benchmark import Benchmark, Record, answers, depends_on_today, plan_from
from asktwice.evals.datasets.cells import text_of
from asktwice.state.items import Item

_PREPOSITION = re.compile(r"\b(?:at|by|for|from|in|on|to|with|of$)\b")
_PEOPLE = {"author", "child", "composer", "creator", "director", "father", "mother", "performer", "sibling", "spouse"}
# Steps such as "Emma >> author" name a Wikidata property. These do not fit "What is the ... of ...?".
_QUESTIONS = {
    "award received": "Which award did {} receive?",
    "capital of": "What is {} the capital of?",
    "cast member": "Who is a cast member of {}?",
    "continent": "On which continent is {}?",
    "country": "In which country is {}?",
    "educated at": "Where was {} educated?",
    "followed by": "What followed {}?",
    "follows": "What came before {}?",
    "founded by": "Who founded {}?",
    "has part": "What is a part of {}?",
    "instance of": "What kind of thing is {}?",
    "located in the administrative territorial entity": "In which administrative area is {}?",
    "located on terrain feature": "On which terrain feature is {}?",
    "member of": "What is {} a member of?",
    "member of political party": "Which political party does {} belong to?",
    "member of sports team": "Which sports team has {} played for?",
    "mouth of the watercourse": "What does {} flow into?",
    "named after": "Who or what is {} named after?",
    "owned by": "Who owns {}?",
    "part of": "What is {} a part of?",
    "place of birth": "Where was {} born?",
    "place of death": "Where did {} die?",
    "shares border with": "What shares a border with {}?",
}


def _as_question(step: str) -> str:
    subject, arrow, relation = (part.strip() for part in step.partition(">>"))
    if relation in _QUESTIONS:
        return _QUESTIONS[relation].format(subject)
    # A relation with a preposition may be a verb phrase: the plan parser's neutral wording is safer for it.
    if not arrow or _PREPOSITION.search(relation):
        return step
    return f"{'Who' if relation in _PEOPLE else 'What'} is the {relation} of {subject}?"


def read(record: Record) -> Item | None:
    if not record.get("answerable", True) or depends_on_today(record["question"]):
        return None
    gold = answers(record["answer"], *(record.get("answer_aliases") or []))
    plan = plan_from(_as_question(step["question"]) for step in record["question_decomposition"])
    return Item(text_of(record["id"]), record["question"], gold, plan)


BENCHMARK = Benchmark(
    "https://huggingface.co/datasets/dgslibisey/MuSiQue/resolve/main/musique_ans_v1.0_dev.jsonl", read
)
