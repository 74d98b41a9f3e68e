"""What each method decides and says in a few scenes. To renew the file: python -m tests.graphs.test_pinned"""

import json
from pathlib import Path

import pytest

from asktwice import ask
from tests.support import QUESTION, FakeModel, Script

FILE = Path(__file__).with_name("pinned.json")
METHODS = ["dba-a", "dba-i", "dba-f", "self-consistency", "ensemble-a", "vote", "cascade", "weighted"]
SCENES = {
    "agree": (lambda: Script(), {}),
    "differ": (lambda: Script("Lyon", "Paris"), {}),
    "guessed": (lambda: Script("NYC", "New York City"), {"judge": "rules"}),
    "unsure": (lambda: Script(replies={"ays": "No", "ic-idk": "I don't know"}), {}),
    "direct declines": (lambda: Script("I don't know"), {}),
    "routes decline": (lambda: Script(decomposed="I don't know"), {}),
    "planner declines": (lambda: Script(replies={"plan": "I don't know"}), {}),
    "draft": (lambda: Script(), {"draft": "Cork"}),
    "draft declines": (lambda: Script(), {"draft": "I don't know"}),
    "choices": (lambda: Script("A", "B"), {"choices": ["Cork", "Dublin"]}),
}


def outcome(scene, method):
    script, settings = SCENES[scene]
    decision = ask(QUESTION, FakeModel(script=script()), method=method, **settings)
    signals = ", ".join(f"{signal.check}: {signal.objects}" for signal in decision.signals)
    return f"{decision.status} | {decision.doubt:.2f} | {decision.usage.calls} calls | {signals} | {decision.reason}"


@pytest.mark.parametrize("scene", SCENES)
def test_decisions_stay_as_they_are(scene):
    assert {method: outcome(scene, method) for method in METHODS} == json.loads(FILE.read_text())[scene]


if __name__ == "__main__":
    outcomes = {scene: {method: outcome(scene, method) for method in METHODS} for scene in SCENES}
    FILE.write_text(json.dumps(outcomes, indent=1) + "\n")
