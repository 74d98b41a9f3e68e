"""`asktwice run` against UQLM's black-box scorer at its defaults, on one server that takes 64 calls at a time.

UQLM brings torch, so it gets an environment of its own. From the project's root:

    python -m venv /tmp/uqlm && /tmp/uqlm/bin/pip install uqlm langchain-openai "pyarrow<22"
    python -m benchmarks.against_uqlm /tmp/uqlm/bin/python [NLI_MODEL]
"""

import json
import sys
import tempfile

from benchmarks.provider import provider
from benchmarks.throughput import IN_FLIGHT, MODEL, measure, run

QUESTIONS = 200

SCORE = """
import asyncio, csv, json, sys, time
from langchain_openai import ChatOpenAI
from uqlm import BlackBoxUQ

model, folder, *nli = sys.argv[1:]
questions = [row["question"] for row in csv.DictReader(open(f"{folder}/questions.csv"))]
# Its default scorers, by name: UQLM 0.6.7 fails when they are left out.
settings = {"scorers": ["semantic_negentropy", "noncontradiction", "exact_match", "cosine_sim"]}
settings |= {"nli_model_name": nli[0]} if nli else {}
scorer = BlackBoxUQ(llm=ChatOpenAI(model=model, temperature=0), **settings)
wall, cpu = time.perf_counter(), time.process_time()
scores = asyncio.run(scorer.generate_and_score(prompts=questions, show_progress_bars=False)).to_df()
assert len(scores) == len(questions)
json.dump([time.perf_counter() - wall, time.process_time() - cpu], open(f"{folder}/uqlm.json", "w"))
"""

if __name__ == "__main__":
    python, *nli = sys.argv[1:]
    with provider() as server, tempfile.TemporaryDirectory() as scratch:
        server.set(delay=1, capacity=IN_FLIGHT)
        cost, folder = run(server, scratch, QUESTIONS)
        ours = cost.wall, cost.cpu, server.counts()["requests"]
        server.set(delay=1, capacity=IN_FLIGHT)
        measure(server, python, "-c", SCORE, MODEL, folder, *nli)
        theirs = *json.loads((folder / "uqlm.json").read_text()), server.counts()["requests"]
    print(f"A question, of {QUESTIONS}. Ours includes start-up and grading; UQLM's leaves out loading its models.")
    for name, mine, other in zip(("wall seconds", "CPU seconds", "calls"), ours, theirs, strict=True):
        print(f"  {name:<13} {mine / QUESTIONS:.3f} against {other / QUESTIONS:.3f}: {mine / other:.2f} times")
