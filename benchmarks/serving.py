"""Loads `asktwice serve`: many clients while a fifth of upstream calls fail, and then a load that the cores can carry.

Run from the project's root, on Linux: python -m benchmarks.serving [REQUESTS]
"""

import asyncio
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import httpx

from benchmarks.provider import _word, provider

DELAY = 1.0


async def ask(client, number):
    """The outcome, and whether the reply and its decision are those of this question."""
    question = f"In which city was the author of Book {number} born?"
    response = await client.post("chat/completions", json={"messages": [{"role": "user", "content": question}]})
    if response.is_error:
        return response.status_code, True
    decision, text = response.json()["asktwice"], response.json()["choices"][0]["message"]["content"]
    expected = "I don't know." if number % 4 == 3 else f"Town {_word(number)}"
    return decision["status"], (decision["question"], text) == (question, expected)


async def load(url, numbers, clients, each=lambda: None):
    todo, outcomes, seconds = iter(numbers), Counter(), []

    async def client(place):
        await asyncio.sleep(2 * DELAY * place / clients)
        async with httpx.AsyncClient(base_url=url, timeout=None, verify=False, trust_env=False) as connection:
            for number in todo:
                began = time.perf_counter()
                outcomes[await ask(connection, number)] += 1
                seconds.append(time.perf_counter() - began)
                each()

    await asyncio.gather(*map(client, range(clients)))
    return outcomes, seconds


def megabytes(process):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1000


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 2_000
    with provider(delay=DELAY, faults=0.2) as upstream:
        command = [
            sys.executable,
            "-m",
            "asktwice",
            "serve",
            "--model",
            upstream.model(),
            "--port",
            "0",
            "--timeout",
            "8",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                url, sizes = server.stdout.readline().strip(), []
                outcomes, _ = asyncio.run(load(url, range(count), 200, lambda: sizes.append(megabytes(server))))
                print("Outcomes:", {kind: n for (kind, is_own), n in outcomes.items() if is_own})
                print("Replies that were not the client's own:", sum(n for (_, own), n in outcomes.items() if not own))
                early, late = sizes[count // 4], sizes[-1]
                print(f"Memory: {early:.0f} MB after a quarter, {late:.0f} MB at the end: {late / early:.2f} times")
                upstream.set(delay=DELAY)
                # On even numbers the routes agree by rule. The plan is made beside the reply, and then it is followed.
                outcomes, seconds = asyncio.run(load(url, range(0, 400, 2), 20))
                ratios = [each / (2 * DELAY) for each in statistics.quantiles(seconds, n=20)]
                print(
                    f"20 clients, over a chain of two calls: median {ratios[9]:.2f}, 95th percentile {ratios[18]:.2f}"
                )
                print("Outcomes:", dict(outcomes))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
