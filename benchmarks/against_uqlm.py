"""`asktwice run` against UQLM's nearest scorers, on one server that takes a second a call and 64 calls at a time.

UQLM brings torch, so it gets an environment of its own. From the project's root:

    python -m venv /tmp/uqlm && /tmp/uqlm/bin/pip install uqlm langchain-openai "pyarrow<22"
    python -m benchmarks.against_uqlm /tmp/uqlm/bin/python [--nli MODEL] [--methods dba-a claims grounded]

Short answers go to its black-box scorer, and long ones to its long-text scorer, each with five samples. It has no check
against documents, so there the long-text scorer gets the document as its only sample. That scorer asks the chat model
about entailment, as asktwice does, which spares it a local model's CPU and costs it calls.
"""

import argparse
import csv
import json
import tempfile

from asktwice import evals
from benchmarks.provider import provider, story, write_questions
from benchmarks.throughput import IN_FLIGHT, MODEL, measure, run

QUESTIONS = 200

SCORE = """
import asyncio, csv, json, sys, time
from langchain_openai import ChatOpenAI
from uqlm import BlackBoxUQ, LongTextUQ

method, model, folder, nli = sys.argv[1:]
rows = list(csv.DictReader(open(f"{folder}/questions.csv")))
chat = ChatOpenAI(model=model, temperature=0)
if method == "dba-a":
    # Its default scorers, by name: UQLM 0.6.7 fails when they are left out.
    scorers = ["semantic_negentropy", "noncontradiction", "exact_match", "cosine_sim"]
    scorer = BlackBoxUQ(llm=chat, scorers=scorers, nli_model_name=nli)
else:
    scorer = LongTextUQ(llm=chat, nli_llm=chat)
if method == "grounded":
    work = scorer.score([row["draft"] for row in rows], [[row["context"]] for row in rows], show_progress_bars=False)
else:
    work = scorer.generate_and_score(prompts=[row["question"] for row in rows], show_progress_bars=False)
wall, cpu = time.perf_counter(), time.process_time()
assert len(asyncio.run(work).to_df()) == len(rows)
json.dump([time.perf_counter() - wall, time.process_time() - cpu], open(f"{folder}/uqlm.json", "w"))
"""


def write_requests(path, count):
    path.write_text("question\n" + "".join(f"Tell me about Book {number}.\n" for number in range(count)))


def write_drafts(path, count):
    """Each document has 80 sentences, of which four bear on the draft."""
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["question", "draft", "context"])
        for number in range(count):
            document = " ".join(story(number + count * other) for other in range(20))
            rows.writerow([f"Tell me about Book {number}.", story(number), document])


JOBS = {"dba-a": write_questions, "claims": write_requests, "grounded": write_drafts}


def compare(server, scratch, method, python, nli):
    server.set(delay=1, capacity=IN_FLIGHT)
    cost, folder = run(server, scratch, QUESTIONS, method=method, write=JOBS[method])
    ours = cost.wall, cost.cpu, server.counts()["requests"]
    assert (evals.read_run(folder).decisions["status"] != "error").sum() == QUESTIONS
    server.set(delay=1, capacity=IN_FLIGHT)
    measure(server, python, "-c", SCORE, method, MODEL, folder, nli)
    theirs = *json.loads((folder / "uqlm.json").read_text()), server.counts()["requests"]
    print(method)
    for name, mine, other in zip(("wall seconds", "CPU seconds", "calls"), ours, theirs, strict=True):
        print(f"  {name:<13} {mine / QUESTIONS:.3f} against {other / QUESTIONS:.3f}: {mine / other:.2f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--nli", default="microsoft/deberta-large-mnli", help="for the black-box scorer")
    parser.add_argument("--methods", nargs="+", choices=JOBS, default=list(JOBS))
    given = parser.parse_args()
    print(f"A question, of {QUESTIONS}. Ours includes start-up and any grading; UQLM's leaves out start-up.")
    with provider() as server, tempfile.TemporaryDirectory() as scratch:
        for method in given.methods:
            compare(server, scratch, method, given.python, given.nli)
