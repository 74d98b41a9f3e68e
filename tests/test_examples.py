"""Runs every example and every Python block of the manual, through the real OpenAI client on a loopback server."""

import json
import re
import runpy
from pathlib import Path

import pytest

from tests.support import Script, Server
from tests.support.server import completion

ROOT = Path(__file__).parents[1]
RETRIEVAL = ROOT / "examples" / "retrieval.py"
BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)


@pytest.fixture
def script(monkeypatch, tmp_path, caplog, own_registries):
    def other(seen):
        """A prompt that is not ours: an agent's own call, or a plug-in's."""
        return "Où est né l'auteur de Dracula ?" if seen.last.startswith("Translate") else "Dublin"

    script = Script(replies={"triage": "FACT: Where did the author of Dracula die?", "other": other})
    with Server(script) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_BASE", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        monkeypatch.setenv("ASKTWICE_MODEL", "openai:gpt-5.1")
        monkeypatch.chdir(tmp_path)
        yield script
    assert not [record for record in caplog.get_records("call") if record.name == "asktwice"], "a check failed"


@pytest.mark.parametrize("file", sorted({*(ROOT / "examples").glob("*.py")} - {RETRIEVAL}), ids=lambda file: file.name)
def test_an_example_prints_the_checked_answer(file, script, capsys):
    runpy.run_path(str(file), run_name="__main__")
    printed = capsys.readouterr().out
    assert "Dublin" in printed and "[error]" not in printed
    assert script.asked("assistive")


def test_a_check_of_under_30_lines_gets_into_a_report_beside_dba_a(script, cli):
    file = ROOT / "examples" / "own_check.py"
    assert len(file.read_text("utf-8").splitlines()) < 30
    runpy.run_path(str(file), run_name="__main__")
    assert cli("report", "own-check")[0] == 0
    figures = json.loads(cli("report", "own-check", "--json")[1])["abstention"]
    assert [(row["method"], row["n"], row["errors"]) for row in figures] == [("dba-a", 8, 0), ("in-french", 8, 0)]


def test_the_retrieval_example_answers_from_its_articles_and_catches_a_guess(script, capsys):
    def act(seen):
        if len(seen.messages) == 2:
            search = {"name": "search", "arguments": json.dumps({"query": seen.last})}
            return completion("", "tool_calls", tool_calls=[{"id": "1", "type": "function", "function": search}])
        return "Refunds take 45 days." if "45 days" in seen.last else "Gift cards last for 2 years."

    script.replies = {"other": act, "verify": ['1. supported: "within 45 days"', "1. unsupported"]}
    runpy.run_path(str(RETRIEVAL), run_name="__main__")
    printed = capsys.readouterr().out
    assert "Refunds take 45 days. [answered]" in printed and "I don't know. [abstained]" in printed
    assert "  Gift cards" not in printed


@pytest.mark.parametrize("page", ["README.md", "docs/embedding.md", "docs/extending.md"])
def test_a_pages_python_blocks_run_in_order(page, script):
    text, names = (ROOT / page).read_text("utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    for block in blocks:
        # Padded, so that a traceback gives the page's own line numbers.
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], str(ROOT / page), "exec"), names)
    assert bool(script.seen) == bool(blocks)
