"""A run goes on past one question's failure, pauses in an outage, and stops when the outage does not end."""

import pytest

from asktwice import AskTwiceError
from asktwice.evals import read_run, run
from asktwice.models.model import MAX_TRIALS
from benchmarks.provider import write_questions
from tests.support import Response, Script, Server
from tests.support.server import completion

pytestmark = pytest.mark.usefixtures("quick_retries")
both = pytest.mark.parametrize("client", ["openai", "google"])


@pytest.fixture
def server():
    with Server(Script()) as started:
        yield started


@pytest.fixture
def go(tmp_path):
    def go(model, questions=40, **settings):
        source = write_questions(tmp_path / "questions.csv", questions)
        settings = {"regimes": "direct", "judge": "rules", "progress": False, **settings}
        return list(run(source, tmp_path / "out", models=model, **settings).regimes["status"])

    return go


def fail_one(server, reply):
    server.script.replies["*"] = lambda seen: reply if "Book 3 " in seen.last else None


@both
@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("start", [0, 15])
def test_an_outage_pauses_the_run_and_costs_no_row(server, go, caplog, client, status, start):
    trials = iter(range(3))

    def outage(_):
        over = "The run pauses" in caplog.text and next(trials, None) is None
        return Response.error(status, "Busy") if len(server.script.seen) > start and not over else None

    server.script.replies["*"] = outage
    assert go(server.model(client)) == ["answered"] * 40
    assert (caplog.text.count("The run pauses"), caplog.text.count("answers again")) == (1, 1)


@both
@pytest.mark.parametrize("retries", [0, 3])
def test_an_outage_that_lasts_stops_the_run_with_its_work_kept(server, go, tmp_path, client, retries):
    server.script.replies["*"] = lambda _: Response.error(503, "Busy") if len(server.script.seen) > 10 else None
    with pytest.raises(AskTwiceError, match=r"HTTP 503 after \d+ trial calls \(Busy\). Finished work is kept"):
        go(server.model(client), retries=retries)
    kept = list(read_run(tmp_path / "out").regimes["status"])
    assert set(kept) == {"answered"}
    assert len(server.script.seen) <= 10 + 6 * 8 + MAX_TRIALS
    server.script = Script()
    assert (go(server.model(client)), len(server.script.seen)) == (["answered"] * 40, 40 - len(kept))


def test_a_server_that_hangs_is_an_outage(server, go, tmp_path, monkeypatch):
    monkeypatch.setattr("asktwice.models.model.MAX_TRIALS", 2)
    server.script.delay = 600
    with pytest.raises(AskTwiceError, match="did not reply in time"):
        go(server.model(), timeout=0.2)
    assert len(read_run(tmp_path / "out").regimes) == 0


def test_a_pause_keeps_to_the_budget_of_calls(server, go):
    server.script.replies["*"] = Response.error(503, "Busy")
    assert (go(server.model(), max_calls=30), len(server.script.seen)) == ([], 30)


@pytest.mark.parametrize("status", [429, 500])
def test_a_question_that_the_server_cannot_handle_is_no_outage(server, go, caplog, status):
    fail_one(server, Response.error(status, "No"))
    for _ in range(2):  # The second run has that question alone, and no request that is known to be good.
        assert go(server.model(), 6) == ["answered"] * 3 + ["error"] + ["answered"] * 2
    assert "pauses" not in caplog.text


def test_a_broken_off_reply_is_not_kept(server, go):
    fail_one(server, completion("New Yo", "abort"))
    assert go(server.model(), 6).count("error") == 1
    server.script = Script()
    assert (go(server.model(), 6), len(server.script.seen)) == (["answered"] * 6, 1)


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        ("openai:gpt-5.4", Response.error(403, "Your input was flagged")),
        ("google:gemini-2.5-pro", Response(200, {"promptFeedback": {"blockReason": "SAFETY"}})),
    ],
)
def test_a_refused_question_is_declined_and_a_run_with_a_budget_goes_on(server, go, monkeypatch, model, refusal):
    for name in ("OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, server.url)
    for name in ("OPENAI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "none")
    fail_one(server, refusal)
    statuses = go(model, 8, max_cost=1, concurrency=1)
    assert statuses.pop(3) not in ("answered", "error")
    assert statuses == ["answered"] * 7
