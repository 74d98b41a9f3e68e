"""What a run loses to a failing provider and to `kill -9`. The tests run the same checks at a smaller size.

Run from the project's root: python -m benchmarks.faults
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from asktwice.evals import read_run, run
from benchmarks.provider import provider, write_questions

DECIDED = ["id", "status", "answer", "draft", "reason", "correct"]


def decided(results):
    return results.decisions[DECIDED].to_json(orient="records")


def through_faults(server, scratch, questions, client, **settings):
    """Run with a fifth of the calls failing, then again with none. Returns the first run's errors and requests."""
    source = write_questions(scratch / "questions.csv", questions)
    settings = {"models": server.model(client), "concurrency": 64, "progress": False, **settings}
    server.set()
    clean = run(source, scratch / "clean", **settings)
    needed = server.counts()["replies"]
    server.set(faults=0.2)
    rows = run(source, scratch / "faulty", timeout=2, **settings).decisions
    counts = server.counts()
    assert list(rows["id"]) == [str(n) for n in range(questions)]
    finished = rows["status"] != "error"
    assert list(rows["status"][finished]) == list(clean.decisions["status"][finished])
    server.set()
    assert decided(run(source, scratch / "faulty", **settings)) == decided(clean)
    return int((~finished).sum()), counts["requests"], needed


def through_kills(server, scratch, kills, in_flight=8):
    """Kill one run at seeded moments. Returns how many more requests it took than a run that was left alone."""
    source = write_questions(scratch / "questions.csv", kills * 20)
    server.set()
    clean = run(source, scratch / "clean", models=server.model(), progress=False)
    needed = server.counts()["requests"]
    server.set(delay=0.02)
    command = [sys.executable, "-m", "asktwice", "run", source, "--out", scratch / "killed", "--model", server.model()]
    command += ["--concurrency", str(in_flight)]
    moments = random.Random(0).sample(range(1, needed - 8 * in_flight), kills)
    for moment in sorted(moments):
        target = max(moment, server.counts()["requests"] + 1)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while server.counts()["requests"] < target and process.poll() is None:
                time.sleep(0.005)
            process.kill()
        assert process.returncode == -9
    subprocess.run(command, check=True, capture_output=True)
    assert decided(read_run(scratch / "killed")) == decided(clean)
    repeated = server.counts()["requests"] - needed
    assert repeated <= kills * in_flight
    return repeated


if __name__ == "__main__":
    with provider() as server:
        for client in ("openai", "google"):
            with tempfile.TemporaryDirectory() as scratch:
                errors, sent, needed = through_faults(server, Path(scratch), 1000, client)
            print(
                f"{client}: {errors} error rows of 1,000, after {sent:,} requests for {needed:,} calls; none on a rerun"
            )
        with tempfile.TemporaryDirectory() as scratch:
            print(f"20 kills with 8 calls in flight: {through_kills(server, Path(scratch), 20)} requests sent again")
