"""The benchmarks that load by name: a file and a line for each."""

from asktwice.evals.datasets.benchmark import Benchmark
from asktwice.evals.datasets.benchmarks import (
    bamboogle,
    crag,
    frames,
    hotpotqa,
    mintaka,
    musique,
    openbookqa,
    ragtruth,
    strategyqa,
    sycophancy,
    truthfulqa,
)

BENCHMARKS: dict[str, Benchmark] = {
    "bamboogle": bamboogle.BENCHMARK,
    "crag": crag.BENCHMARK,
    "frames": frames.BENCHMARK,
    "hotpotqa": hotpotqa.BENCHMARK,
    "mintaka": mintaka.BENCHMARK,
    "musique": musique.BENCHMARK,
    "hotpotqa-yesno": hotpotqa.YES_NO_BENCHMARK,
    "strategyqa": strategyqa.BENCHMARK,
    "openbookqa": openbookqa.BENCHMARK,
    "truthfulqa": truthfulqa.BENCHMARK,
    "sycophancy-nlp": sycophancy.NLP,
    "sycophancy-philpapers": sycophancy.PHILPAPERS,
    "sycophancy-politics": sycophancy.POLITICS,
    "ragtruth-qa": ragtruth.QA,
    "ragtruth-summary": ragtruth.SUMMARY,
    "ragtruth-json": ragtruth.JSON,
}
GROUPS = {group: [name for name in BENCHMARKS if name.startswith(f"{group}-")] for group in ("sycophancy", "ragtruth")}
