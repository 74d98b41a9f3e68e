"""Many questions on one gate, a few at a time. For a file that must survive a crash, use `asktwice run`."""

import asyncio

from asktwice import build_gate

QUESTIONS = [
    "In which city was the author of Dracula born?",
    "What is the capital of the country where Machu Picchu lies?",
    "Which river flows through the capital of Hungary?",
]


async def main() -> None:
    gate = build_gate()  # ASKTWICE_MODEL, else the embedded model
    # `abatch(max_concurrency=...)` would also hold back the branches inside each decision.
    slots = asyncio.Semaphore(8)

    async def decide(question: str) -> None:
        async with slots:
            decision = (await gate.ainvoke({"question": question}))["decision"]
        print(f"{question}\n  {decision['text']} [{decision['status']}]")

    await asyncio.gather(*map(decide, QUESTIONS))


asyncio.run(main())
