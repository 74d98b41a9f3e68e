"""Has the gate answer XQuAD's questions (Artetxe et al., 2020) from a paragraph: their own, or another article's.

Usage: python -m benchmarks.open_book FILE [--model MODEL] [--limit N]

FILE is xquad.jsonl.xz. A row has `question`, `context`, `answer`, `language` and `article`. Every decision is printed
to stderr. An answer counts as right where the rules match it with the gold answer, or one holds the other.
"""

import argparse
import json
import lzma
import random
import sys
from collections import Counter

from scipy.stats import binomtest

from asktwice import build_gate, compare


def is_right(answer, row):
    ours, gold = answer.casefold(), row["answer"].casefold()
    return ours in gold or gold in ours or bool(compare(answer, row["answer"], row["question"]))


def share(count, total):
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count} of {total} ({low:.0%} to {high:.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--model", default="local")
    parser.add_argument("--limit", type=int, default=40)
    arguments = parser.parse_args()
    with lzma.open(arguments.file, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    draw, gate = random.Random(0), build_gate(arguments.model, reference_date="2026-12-25")
    own, other = Counter(), Counter()
    pairs = []
    for number, row in enumerate(draw.sample(rows, arguments.limit)):
        strangers = [each for each in rows if each["language"] == row["language"] and each["article"] != row["article"]]
        pairs.append((row, draw.choice(strangers) if number % 2 else row))
    inputs = [{"question": row["question"], "context": source["context"]} for row, source in pairs]
    for number, output in gate.batch_as_completed(inputs, {"max_concurrency": 4}):
        (row, source), decision = pairs[number], output["decision"]
        counts = own if source is row else other
        right = decision["status"] == "answered" and is_right(decision["answer"], row)
        counts.update({"all": 1, decision["status"]: 1, "right": right})
        said = [call["reply"] for call in decision["traces"]["direct"]["calls"]]
        seen = [source is row, row["question"], row["answer"], said, decision["status"], right, decision["reason"]]
        print(json.dumps(seen, ensure_ascii=False), file=sys.stderr)
    print(f"Own paragraph: answered {share(own['answered'], own['all'])}, of which {own['right']} right")
    print(f"Another article's: abstained {share(other['abstained'], other['all'])}")
    print(f"Errors: {own['error'] + other['error']}")


if __name__ == "__main__":
    main()
