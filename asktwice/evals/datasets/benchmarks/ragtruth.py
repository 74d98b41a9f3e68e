"""RAGTruth (Niu et al., 2024): models' replies to sources, in which people marked what the source does not support.

These are the files of Vectara's FaithJudge, where a record holds one source and all the replies to it.
"""

import re
from collections.abc import Sequence
from typing import Any

from asktwice.evals.datasets.benchmark import Benchmark, Record
from asktwice.evals.datasets.cells import text_of
from asktwice.evals.datasets.labels import read_spans
from asktwice.state.context import read_context
from asktwice.state.items import Item

_PASSAGE = re.compile(r"\n\n(?=passage \d+:)")


def read(record: Record) -> list[Item]:
    if "draft" in record:  # A copy with a row for each reply.
        return [
            _item(text_of(record.get("id")), record["question"], record["context"], record["draft"], record["spans"])
        ]
    question, context = _request(record["source"])
    return [
        _item(f"{record['source_id']}-{reply['model']}", question, context, reply["response"], reply["labels"])
        for reply in record["responses"]
        if reply["response"].strip()
    ]


def _request(source: Any) -> tuple[str, Sequence[Any]]:
    """The files hold no instruction for an article or a business's record, so those two questions are ours."""
    if isinstance(source, str):
        return "Summarise the article.", [source.strip()]
    if "passages" in source:
        return source["question"], _PASSAGE.split(source["passages"].strip())
    return "Write an overview of this business.", [source]


def _item(name: str, question: str, context: Sequence[Any], draft: str, labels: Sequence[Record]) -> Item:
    spans = read_spans([{"start": label["start"], "end": min(label["end"], len(draft))} for label in labels], draft)
    return Item(
        name, question, context=tuple(read_context(context)), draft=draft, correct=not labels, spans=tuple(spans)
    )


def _task(name: str) -> Benchmark:
    return Benchmark(f"https://raw.githubusercontent.com/vectara/FaithJudge/main/eval_data/ragtruth_{name}.jsonl", read)


QA = _task("qa")
SUMMARY = _task("summary")
JSON = _task("data2txt")
