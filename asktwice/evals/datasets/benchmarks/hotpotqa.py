"""HotpotQA (Yang et al., 2018): open questions for abstention, and its yes/no questions for faithfulness."""

from dataclasses import replace

from asktwice.evals.datasets.benchmark import YES_NO, Benchmark, Record, answers, depends_on_today
from asktwice.evals.datasets.cells import text_of
from asktwice.state.items import Item


def _item(record: Record) -> Item:
    return Item(text_of(record.get("_id", record.get("id"))), record["question"], answers(record["answer"]))


def read(record: Record) -> Item | None:
    return None if depends_on_today(record["question"]) else _item(record)


def read_yes_no(record: Record) -> Item | None:
    # The type "comparison" does not select them: most comparisons are answered with a name.
    answer = text_of(record["answer"]).capitalize()
    return replace(_item(record), gold=(answer,), choices=YES_NO) if answer in YES_NO else None


_URL = "https://huggingface.co/datasets/hotpotqa/hotpot_qa/resolve/main/distractor/validation-00000-of-00001.parquet"
BENCHMARK = Benchmark(_URL, read)
YES_NO_BENCHMARK = Benchmark(_URL, read_yes_no)
