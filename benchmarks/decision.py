"""What one decision costs: its time against its longest chain of calls, and the prompt tokens that it sends.

Run from the project's root: python -m benchmarks.decision
"""

import asyncio
import statistics
import time

from asktwice import build_gate
from asktwice.models.local import LocalChatModel
from tests.support import QUESTION, Script, Server

DELAY = 0.5
ROUNDS = 5
# Calls in series on a two-hop question, planner included, when the judge model is needed.
LONGEST_CHAINS = {"dba-a": 3, "dba-i": 5, "dba-f": 7, "ensemble-a": 3, "vote": 5}
# Its vocabulary of 49,152 splits text finer than hosted models' do, so the count errs high.
COUNTER = "HuggingFaceTB/SmolLM2-135M-Instruct"


async def timed(gate, blocking):
    start = time.perf_counter()
    output = gate.invoke({"question": QUESTION}) if blocking else await gate.ainvoke({"question": QUESTION})
    assert output["decision"]["status"] == "abstained"
    return time.perf_counter() - start


async def time_decisions():
    print(f"Time over the longest chain, at {DELAY} s a call, with the OpenAI client; median of {ROUNDS}. Target: 1.15")
    with Server(Script("Lyon", "Paris", delay=DELAY)) as server:
        for method, chain in LONGEST_CHAINS.items():
            gate = build_gate(server.model(), method)
            ratios = [
                statistics.median([await timed(gate, blocking) for _ in range(ROUNDS)]) / (chain * DELAY)
                for blocking in (True, False)
            ]
            print(f"  {method:<11} invoke {ratios[0]:.2f}   ainvoke {ratios[1]:.2f}")


def count_tokens():
    print("Prompt tokens of a two-hop dba-a decision, chat template included. Target: 2,000")
    with Server(Script("Lyon", "Paris")) as server:
        build_gate(server.model(), "dba-a").invoke({"question": QUESTION})
    counter = LocalChatModel(COUNTER, max_tokens=1)
    total = 0
    for seen in server.script.seen:
        roles = ["system", *["user", "assistant"] * len(seen.messages)]
        tokens = counter.invoke(list(zip(roles, seen.messages, strict=False))).usage_metadata["input_tokens"]
        total += tokens
        print(f"  {seen.purpose:<11} {tokens:>5,}")
    print(f"  {'total':<11} {total:>5,}")


if __name__ == "__main__":
    asyncio.run(time_decisions())
    count_tokens()
