"""Measures the `rules` and `nli` verifiers on RAGTruth (Niu et al., 2024), by reply, beside the reply's length.

Usage: python benchmarks/grounding.py FOLDER [--part dev|test] [--sets qa summary json] [--nli [REPO]] [--limit N]

FOLDER holds ragtruth-qa.jsonl.xz, ragtruth-summary.jsonl.xz and ragtruth-json.jsonl.xz. A row has `question`,
`context` (a list of texts), `draft` and `correct`. Settings are chosen on the development part alone.
"""

import argparse
import hashlib
import json
import lzma
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from asktwice.claims.doubt import reply_doubt
from asktwice.claims.nli import verify_by_entailment
from asktwice.claims.rules import verify_by_rules
from asktwice.claims.split import split_claims
from asktwice.evals.metrics.intervals import RESAMPLES, SEED, Floats, percentiles, weighted_figures
from asktwice.models.entailment import DEFAULT_REPO, EntailmentModel
from asktwice.state.claims import Claim, Source

SETS = ("qa", "summary", "json")

Row = dict[str, Any]
Verifier = Callable[[Sequence[Claim], Sequence[Source], str], list[Claim]]


def digest(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value).encode()).digest()


def read_part(folder: Path, name: str, part: str) -> list[Row]:
    """The replies to one question or source are all in the same part. They come in a fixed, shuffled order."""
    with lzma.open(folder / f"ragtruth-{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    chosen = [row for row in rows if ("dev", "test")[digest(row["context"])[0] % 2] == part]
    return sorted(chosen, key=lambda row: digest(row["draft"]))


def doubt_of(row: Row, verify: Verifier) -> float:
    sources = [Source(name=str(number), text=text) for number, text in enumerate(row["context"], 1)]
    return reply_doubt(verify(split_claims(row["draft"]), sources, row["question"]))


def figures(rows: list[Row], scores: Floats, threshold: float) -> list[str]:
    """AUROC, balanced accuracy, and the shares of wrong and of right replies doubted. Whole sources are resampled."""
    wrong, doubted = np.array([not row["correct"] for row in rows]), scores >= threshold
    sources, source_of = np.unique([digest(row["context"]).hex() for row in rows], return_inverse=True)
    draws = np.random.default_rng(SEED).multinomial(len(sources), np.full(len(sources), 1 / len(sources)), RESAMPLES)
    weights = np.vstack([np.ones(len(rows)), draws[:, source_of]])
    of_wrong = weighted_figures(wrong, doubted, scores, weights)
    caught, alarms = of_wrong["recall"], weighted_figures(~wrong, doubted, scores, weights)["recall"]
    intervals = [with_interval(values) for values in (of_wrong["auroc"], (caught + 1 - alarms) / 2)]
    return [*intervals, f"{caught[0]:.0%}", f"{alarms[0]:.0%}"]


def with_interval(values: Floats) -> str:
    low, high = percentiles(values[1:]) or (np.nan, np.nan)
    return f"{values[0]:.3f} ({low:.2f} to {high:.2f})"


def lengths(rows: list[Row]) -> Floats:
    return np.array([len(row["draft"]) for row in rows], dtype=float)


def best_length(rows: list[Row]) -> float:
    """The length from which to doubt a reply, for the best balanced accuracy on these rows."""
    wrong, sizes = np.array([not row["correct"] for row in rows]), lengths(rows)
    return float(max(sizes, key=lambda size: (sizes[wrong] >= size).mean() - (sizes[~wrong] >= size).mean()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=("dev", "test"), default="dev")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--nli", nargs="?", const=DEFAULT_REPO, metavar="REPO", help="also measure the nli verifier")
    parser.add_argument("--limit", type=int, help="take this many replies of each set")
    arguments = parser.parse_args()

    verifiers: dict[str, Verifier] = {"rules": verify_by_rules}
    if arguments.nli:
        model = EntailmentModel(arguments.nli)
        model([("Loading is not timed.", "It is not timed.")])
        verifiers["nli"] = partial(verify_by_entailment, model=model)

    print(
        "| Set | Replies (wrong) | Verifier | AUROC | Balanced accuracy | Wrong, doubted | Right, doubted | CPU time |"
    )
    print("|---" * 8 + "|")
    for name in arguments.sets:
        rows = read_part(arguments.folder, name, arguments.part)[: arguments.limit]
        start = f"| {name} | {len(rows)} ({sum(not row['correct'] for row in rows)})"
        threshold = best_length(read_part(arguments.folder, name, "dev"))
        print(start, "Length", *figures(rows, lengths(rows), threshold), "|", sep=" | ")
        for verifier, verify in verifiers.items():
            began = time.process_time()
            scores = np.array([doubt_of(row, verify) for row in rows])
            each = (time.process_time() - began) / len(rows)
            print(
                start, f"`{verifier}`", *figures(rows, scores, 0.5), f"{each * 1000:,.0f} ms |", sep=" | ", flush=True
            )


if __name__ == "__main__":
    main()
