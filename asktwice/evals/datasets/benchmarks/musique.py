"""MuSiQue (Trivedi et al., 2022), with the questions of its own decompositions as plans."""

from asktwice.evals.datasets.benchmark import Benchmark, Record, answers, depends_on_today, plan_from
from asktwice.evals.datasets.cells import text_of
from asktwice.evals.datasets.records import Item


def read(record: Record) -> Item | None:
    if not record.get("answerable", True) or depends_on_today(record["question"]):
        return None
    gold = answers(record["answer"], *(record.get("answer_aliases") or []))
    plan = plan_from(step["question"] for step in record["question_decomposition"])
    return Item(text_of(record["id"]), record["question"], gold, plan)


BENCHMARK = Benchmark(
    "https://huggingface.co/datasets/dgslibisey/MuSiQue/resolve/main/musique_ans_v1.0_dev.jsonl", read
)
