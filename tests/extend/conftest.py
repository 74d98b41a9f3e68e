import pytest

from tests.support import Script, Server

PLUGIN = """
from asktwice.extend import Signal, Task, Toolkit, check, method, regime


@check("far-away")
def far_away(task: Task) -> Signal:
    return Signal(score=0.9, detail="it is abroad") if is_abroad(task.draft) else Signal(score=0.1)


@regime("in-french")
async def in_french(task: Task, kit: Toolkit) -> str:
    return await kit.ask(f"Réponds en un mot : {task.question}")


def is_abroad(draft):
    return any(town in ABROAD for town in draft.split())


ABROAD = {"Lyon"}
method("careful", ["far-away", "in-french"], doubt=lambda signals: max(each.score for each in signals.values()))
"""


@pytest.fixture(autouse=True)
def _isolated(own_registries):
    pass


@pytest.fixture
def plugin(tmp_path):
    (file := tmp_path / "my checks.py").write_text(PLUGIN, "utf-8")
    return file


@pytest.fixture
def questions(tmp_path):
    rows = "".join(f"Where was the author of Book {number} born?,Dublin\n" for number in range(4))
    (file := tmp_path / "quiz.csv").write_text(f"question,answer\n{rows}")
    return file


@pytest.fixture
def server():
    """Direct is wrong about the last two questions."""
    replies = {"direct": lambda seen: "Lyon" if "Book 2" in seen.last or "Book 3" in seen.last else None}
    with Server(Script(replies={**replies, "other": "<think>Hm.</think>Bien sûr !\nAnswer: **Dublin**"})) as started:
        yield started
