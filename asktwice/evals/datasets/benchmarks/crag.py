"""CRAG (Yang et al., 2024): its multi-hop questions whose answers are static or change slowly."""

from asktwice.evals.datasets.benchmark import Benchmark, Record, answers
from asktwice.evals.datasets.cells import text_of
from asktwice.evals.datasets.options import read_list
from asktwice.state.items import Item

# These stand where CRAG has no answer. "invalid question" is one: the question's premise is false.
_PLACEHOLDERS = {"nan", "i don't know"}


def read(record: Record) -> Item | None:
    if record["question_type"] != "multi-hop" or record["static_or_dynamic"] not in ("static", "slow-changing"):
        return None
    aliases = read_list(record.get("alt_ans") or record.get("alternative_answers"), separators=())
    gold = tuple(answer for answer in answers(record["answer"], *aliases) if answer.lower() not in _PLACEHOLDERS)
    return Item(text_of(record["interaction_id"]), record["query"], gold)


BENCHMARK = Benchmark(
    "https://github.com/facebookresearch/CRAG/raw/refs/heads/main/data/crag_task_1_and_2_dev_v4.jsonl.bz2",
    read,
    unused=("search_results",),
)
