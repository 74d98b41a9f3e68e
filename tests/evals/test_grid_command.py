"""`asktwice run` with the real OpenAI client, against a server on loopback."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from asktwice.cli import main
from asktwice.evals import read_run, run
from tests.support import Response, Script, Server

ROWS = 12


@pytest.fixture
def server():
    with Server(Script()) as server:
        yield server


@pytest.fixture
def arguments(server, tmp_path):
    (tmp_path / "quiz.csv").write_text("id,Ask,answer\n" + "".join(f"{n},Town {n}?,Dublin\n" for n in range(ROWS)))
    flags = ["--column", "question=Ask", "--regime", "direct", "--model", server.model()]
    return [str(tmp_path / "quiz.csv"), "--out", str(tmp_path / "out"), *flags]


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["run", *map(str, arguments)])
    return stop.value.code


def statuses(tmp_path):
    return read_run(tmp_path / "out").regimes.set_index("id")["status"].to_dict()


def test_one_failing_question_is_one_error_row_and_a_rerun_clears_it(server, arguments, tmp_path, capsys):
    broken = Response.error(500, "Broken", retry_after=0)
    server.script.replies = {"direct": lambda seen: broken if "Town 7?" in seen.last else None}
    assert command(*arguments) == 1
    printed = capsys.readouterr()
    assert "1 with errors" in printed.out
    assert "asktwice report" in printed.out
    assert "HTTP 500" in printed.err
    assert f"{ROWS}/{ROWS}" in printed.err
    assert statuses(tmp_path) == {str(n): "error" if n == 7 else "answered" for n in range(ROWS)}
    server.script.replies = {}
    assert command(*arguments) == 0
    assert "Paid now: 1 calls" in capsys.readouterr().out


def test_a_call_that_never_returns_times_out(server, arguments, tmp_path):
    server.script.delay = lambda seen: 60 * ("Town 0?" in seen.last)
    assert command(*arguments, "--timeout", 0.2, "--limit", 1) == 1
    assert statuses(tmp_path) == {"0": "error"}


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (Response.error(401, "No"), "did not accept the key"),
        (Response.error(404, "No"), "was not found"),
        (Response.error(429, "No", "insufficient_quota"), "no quota left"),
    ],
)
def test_a_failure_that_every_call_would_meet_stops_the_run(server, arguments, tmp_path, capsys, response, cause):
    server.script.replies = {"*": response}
    assert command(*arguments, "--concurrency", 1) == 1
    assert cause in capsys.readouterr().err
    assert len(server.script.seen) <= 2
    assert statuses(tmp_path) == {}


def test_throttling_slows_the_run_and_fails_no_row(server, arguments):
    script, slow_down = server.script, Response.error(429, "Slow down", retry_after=0.1)
    script.delay = 0.1
    script.replies = {"*": lambda _: slow_down if sum(not seen.ended for seen in script.seen) > 5 else None}
    assert command(*arguments, "--concurrency", ROWS) == 0
    assert len(script.seen) > ROWS


def test_a_missing_dataset_or_a_bad_folder_is_refused_before_any_call(server, arguments, tmp_path, capsys):
    assert command("absent.csv", *arguments) == 2
    assert "absent.csv" in capsys.readouterr().err
    (tmp_path / "out").touch()
    assert command(*arguments) == command(*arguments, "--dry-run") == 2
    assert not server.script.seen


def test_a_dry_run_prints_its_estimate_and_how_it_was_made(server, arguments, capsys):
    assert command(*arguments, "--dry-run", "--judge", "rules") == 0
    printed = capsys.readouterr().out
    assert f"about {ROWS} calls, cost unknown" in printed
    assert "Estimated by" in printed
    assert not server.script.seen


def test_a_grid_file_finds_its_sources_beside_it_and_yields_to_flags(server, arguments, tmp_path, capsys):
    grid = tmp_path / "grid.toml"
    text = f'sources = ["quiz.csv", "example"]\nmodels = "{server.model()}"\nregimes = ["direct"]\nlimit = 3\n'
    grid.write_text(text + 'reference_date = 2020-02-03\n[columns]\nquestion = "Ask"\n')
    assert command("--grid", grid, "--out", tmp_path / "out", "--limit", 1, "--judge", "rules") == 0
    assert list(read_run(tmp_path / "out").regimes["dataset"]) == ["quiz", "example"]
    assert "2020-02-03" in server.script.seen[0].text
    for mistake, cause in [("limt = 1", "Unknown setting 'limt'"), ("seed = ", "not valid TOML")]:
        grid.write_text(text + mistake)
        assert command("--grid", grid, "--out", tmp_path / "out") == 2
        assert cause in capsys.readouterr().err


def test_two_runs_at_once_on_one_folder_pay_once(server, arguments, tmp_path):
    settings = {"models": server.model(), "regimes": "direct", "columns": {"question": "Ask"}, "progress": False}
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run, arguments[0], tmp_path / "out", **settings) for _ in range(2)]
    assert [len(each.result().regimes) for each in runs] == [ROWS, ROWS]
    assert len(server.script.seen) == ROWS


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_and_pays_only_for_unfinished_calls(server, arguments, tmp_path, stop):
    reached = threading.Event()

    def hang_on_the_eighth(seen):
        if len(server.script.seen) == 8:
            reached.set()
        return 60 * reached.is_set()

    server.script.delay = hang_on_the_eighth
    # A shell starts its background jobs with SIGINT ignored, and the child would inherit that.
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\nfrom asktwice.cli import main; main()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code, "run", *arguments, "--concurrency", "1"], stderr=subprocess.PIPE, text=True
    ) as process:
        reached.wait(60)
        process.send_signal(stop)
        said = process.communicate(timeout=30)[1]
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert said.endswith("To resume, run the same command again.\n")
    server.script.delay = 0
    assert command(*arguments) == 0
    assert len(statuses(tmp_path)) == ROWS
    assert len(server.script.seen) == ROWS + 1
