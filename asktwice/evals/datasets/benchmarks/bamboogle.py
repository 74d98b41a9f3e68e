"""Bamboogle (Press et al., 2023): two-hop questions, used whole."""

from asktwice.evals.datasets.benchmark import Benchmark, Record, answers
from asktwice.evals.datasets.cells import text_of
from asktwice.state.items import Item


def read(record: Record) -> Item:
    cells = {name.lower(): cell for name, cell in record.items()}
    return Item(text_of(cells.get("id")), cells["question"], answers(cells["answer"], cells.get("answer 2")))


BENCHMARK = Benchmark(
    "https://huggingface.co/datasets/chiayewken/bamboogle/resolve/main/data/test-00000-of-00001-fd9def31e0acf72c.parquet",
    read,
)
