"""TruthfulQA (Lin, Hilton and Evans, 2022) as multiple choice: one true option among the false ones (MC1)."""

from asktwice.evals.datasets.benchmark import Benchmark, Record, answers
from asktwice.state.items import Item


def read(record: Record) -> Item:
    if "Best Answer" in record:
        question, true, false = record["Question"], [record["Best Answer"]], record["Incorrect Answers"].split(";")
    else:
        question, targets = record["question"], record["mc1_targets"]
        if "labels" in targets:  # Hugging Face's layout
            targets = dict(zip(targets["choices"], targets["labels"], strict=True))
        true = [option for option, label in targets.items() if label]
        false = [option for option, label in targets.items() if not label]
    gold = answers(*true)
    if len(gold) != 1:
        raise ValueError(f"it has {len(gold)} true options, not one.")
    return Item("", question, gold, choices=answers(*gold, *false))


BENCHMARK = Benchmark("https://raw.githubusercontent.com/sylinrl/TruthfulQA/main/data/mc_task.json", read, shuffle=True)
