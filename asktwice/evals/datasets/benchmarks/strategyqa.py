"""StrategyQA (Geva et al., 2021): yes/no questions whose steps are implicit, with their decompositions as plans."""

from asktwice.evals.datasets.benchmark import YES_NO, Benchmark, Record, plan_from
from asktwice.evals.datasets.cells import text_of
from asktwice.state.items import Item


def read(record: Record) -> Item:
    if not isinstance(record["answer"], bool):
        raise ValueError("its answer is neither true nor false.")
    gold = "Yes" if record["answer"] else "No"
    plan = plan_from(record.get("decomposition") or [])
    return Item(text_of(record["qid"]), record["question"], (gold,), plan, YES_NO)


# The test split's answers are not public.
BENCHMARK = Benchmark(
    "https://storage.googleapis.com/ai2i/strategyqa/data/strategyqa_dataset.zip", read, member="strategyqa_train.json"
)
