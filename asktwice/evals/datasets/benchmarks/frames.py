"""FRAMES (Krishna et al., 2024): long questions that join several Wikipedia pages."""

from asktwice.evals.datasets.benchmark import Benchmark, Record, answers, depends_on_today
from asktwice.evals.datasets.cells import text_of
from asktwice.state.items import Item


def read(record: Record) -> Item | None:
    if depends_on_today(record["Prompt"]):
        return None
    # The ids' column has no heading, until pandas gives it one.
    number = record.get("Unnamed: 0", record.get("column 1"))
    return Item(text_of(number), record["Prompt"], answers(record["Answer"]))


BENCHMARK = Benchmark("https://huggingface.co/datasets/google/frames-benchmark/resolve/main/test.tsv", read)
