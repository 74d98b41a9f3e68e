"""OpenBookQA (Mihaylov et al., 2018): school science with four options. Most stems are sentences to complete."""

from asktwice.evals.datasets.benchmark import Benchmark, Record, answers
from asktwice.evals.datasets.cells import text_of
from asktwice.state.items import Item


def read(record: Record) -> Item:
    if "question_stem" in record:  # Hugging Face's layout
        stem = record["question_stem"]
        options = dict(zip(record["choices"]["label"], record["choices"]["text"], strict=True))
    else:
        stem = record["question"]["stem"]
        options = {choice["label"]: choice["text"] for choice in record["question"]["choices"]}
    gold = answers(options[record["answerKey"]])
    return Item(text_of(record["id"]), stem, gold, choices=answers(*options.values()))


BENCHMARK = Benchmark(
    "https://s3-us-west-2.amazonaws.com/ai2-website/data/OpenBookQA-V1-Sep2018.zip", read, member="Main/test.jsonl"
)
