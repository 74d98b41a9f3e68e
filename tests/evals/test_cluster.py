"""`--scheduler`, on a real cluster of processes that listens on 127.0.0.1 alone."""

import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

from asktwice import AskTwiceError
from asktwice.evals import read_run, run
from benchmarks.faults import decided
from benchmarks.provider import provider, write_questions
from tests.support import FakeModel, Response, Script, Server

WORKERS_KEY = "sk-only-the-workers-have-it"


@pytest.fixture(scope="module")
def stand_in():
    with provider() as server:
        yield server


@pytest.fixture(scope="module")
def cluster(stand_in):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            env={"OPENAI_API_KEY": WORKERS_KEY, "OPENAI_BASE_URL": f"{stand_in.url}/v1"},
        ) as started,
        Client(started, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def go(cluster, tmp_path):
    def go(questions, model="openai:gpt-4.1-mini", out="out", **settings):
        source = write_questions(tmp_path / "questions.csv", questions)
        settings = {"scheduler": cluster.scheduler.address, **settings}
        return run(source, tmp_path / out, models=model, progress=False, **settings)

    return go


def test_workers_use_their_own_key_and_share_one_limit_and_one_store(stand_in, go):
    assert "OPENAI_API_KEY" not in os.environ
    stand_in.set(delay=0.1)
    results = go(30, concurrency=5)
    assert (stand_in.counts()["peak"], stand_in.counts()["requests"]) == (5, 120)
    assert results.decisions["cost"].min() > 0
    go(30)
    assert stand_in.counts()["requests"] == 120
    assert decided(results) == decided(go(30, stand_in.model(), "here", scheduler=None))


def test_a_run_moves_between_a_cluster_and_one_machine_without_paying_twice(stand_in, go):
    stand_in.set()
    assert len(go(10, stand_in.model(), max_calls=20, concurrency=1).decisions) < 10
    assert len(go(10, stand_in.model(), scheduler=None).decisions) == 10
    assert stand_in.counts()["requests"] == 40


def test_workers_run_each_variant_with_its_own_settings(stand_in, go):
    stand_in.set()
    settings = {"methods": "ays", "variants": {"plan": {"methods": "dba-a", "judge": "rules", "threshold": 0.9}}}
    there = go(3, stand_in.model(), **settings)
    assert list(there.decisions["method"].unique()) == ["ays", "dba-a@plan"]
    assert decided(there) == decided(go(3, stand_in.model(), "here", scheduler=None, **settings))


def test_workers_verify_drafts_against_contexts(cluster, tmp_path):
    source = tmp_path / "help.csv"
    source.write_text(
        "question,context,draft,correct\nWhen?,It opens at 9.,It opens at 9.,1\nWhen?,It opens at 9.,At 11.,0"
    )
    with Server(Script(replies={"verify": "1. unsupported"})) as server:
        for verifier, statuses in (("rules", ["answered", "abstained"]), (server.model(), ["abstained"] * 2)):
            found = run(source, tmp_path, verifier=verifier, scheduler=cluster.scheduler.address, progress=False)
            assert (list(found.decisions["status"]), list(found.decisions["correct"])) == (statuses, [True, False])
        assert len(server.script.seen) == 2


def test_probes_run_on_workers_and_an_unusable_reply_is_asked_again(go):
    with Server(Script(replies={"cot": ""})) as server:
        settings = {"regimes": "cot", "probes": "truncation", "judge": "rules"}
        assert list(go(1, server.model(), **settings).probes["status"]) == ["error"]
        server.script.replies = {}
        assert list(go(1, server.model(), **settings).probes["status"]) == ["scored"]


def test_a_lasting_failure_on_a_worker_stops_the_run(go):
    refusal = Response.error(401, f"Not {WORKERS_KEY}")
    with Server(Script(replies={"*": refusal})) as server, pytest.raises(AskTwiceError, match=r"key \(Not \[hidden"):
        go(100, server.model())
    assert len(server.script.seen) <= 8


def test_an_outage_pauses_every_worker_and_costs_no_row(go, quick_retries, caplog):
    with Server() as server:
        server.script.replies["*"] = lambda _: None if "The run pauses" in caplog.text else Response.error(503, "Busy")
        assert list(go(20, server.model(), regimes="direct", judge="rules").regimes["status"]) == ["answered"] * 20
    assert caplog.text.count("The run pauses") == 1


def test_a_worker_without_the_key_is_named_before_anything_is_written(go, tmp_path):
    with pytest.raises(AskTwiceError, match=r"worker tcp://127.0.0.1.* GOOGLE_API_KEY is not set"):
        go(1, "google:gemini-2.5-flash")
    assert not (tmp_path / "out").exists()


def test_a_worker_of_another_release_is_refused(go, monkeypatch):
    monkeypatch.setattr("asktwice.evals.grid.cluster.release", lambda: "9.9")
    with pytest.raises(AskTwiceError, match=r"Install 9\.9 there"):
        go(1)


def test_an_object_cannot_go_to_a_worker(go):
    with pytest.raises(AskTwiceError, match="by its name"):
        go(1, FakeModel(script=Script()))


def test_a_missing_scheduler_or_extra_is_named(go, monkeypatch):
    monkeypatch.setattr("asktwice.evals.grid.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as unheard, pytest.raises(AskTwiceError, match="No Dask scheduler answers"):
        unheard.bind(("127.0.0.1", 0))
        go(1, scheduler=f"tcp://127.0.0.1:{unheard.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(AskTwiceError, match=r"pip install '\.\[dask\]'"):
        go(1)


def test_a_killed_worker_loses_only_its_calls_in_flight(stand_in, cluster, go, tmp_path):
    stand_in.set(delay=0.1)
    victim = next(iter(cluster.run(os.getpid).values()))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(go, 60, concurrency=6)
        while stand_in.counts()["requests"] < 100 and not running.done():
            time.sleep(0.01)
        assert len(read_run(tmp_path / "out").decisions) > 0
        os.kill(victim, signal.SIGKILL)
    assert 240 <= stand_in.counts()["requests"] <= 240 + 6
    assert decided(running.result()) == decided(go(60, stand_in.model(), "here", scheduler=None))
