"""What holds for every regime and every method."""

import asyncio
import json

import pytest

from asktwice import build_gate, build_regime
from asktwice.graphs.methods import METHODS
from asktwice.graphs.regimes import REGIMES
from tests.support import QUESTION, FakeModel, Script

REASONING = [name for name, regime in REGIMES.items() if regime.reasons]
FORMS = {"open": {"question": QUESTION}, "choice": {"question": QUESTION, "choices": ["Cork", "Dublin", "Lyon"]}}
# Their doubt is a probability, which is never 0 or 1. The others give a share of their checks.
PROBABILITIES = {"weighted", "adaptive"}
FAULTS = {"failed": RuntimeError("the line is down"), "unreadable": "..."}


@pytest.fixture(params=["sync", "async"])
def run(request):
    if request.param == "sync":
        return lambda graph, given: graph.invoke(given)
    return lambda graph, given: asyncio.run(graph.ainvoke(given))


@pytest.fixture(params=FORMS)
def given(request):
    return FORMS[request.param]


def purposes(build, given):
    script = Script()
    build(FakeModel(script=script)).invoke(given)
    return sorted({seen.purpose for seen in script.seen})


@pytest.mark.parametrize("name", REGIMES)
def test_every_regime_gives_a_trace_of_plain_data(name, run, given):
    script = Script()
    output = run(build_regime(name, FakeModel(script=script)), given)
    trace = output["trace"]
    assert json.loads(json.dumps(output)) == {"trace": trace}
    assert (trace["answer"], trace["error"], trace["declined"]) == ("Dublin", None, False)
    assert len(trace["steps"]) == (2 if name in REASONING else 0)
    assert len(trace["calls"]) + len((trace["plan"] or {"calls": []})["calls"]) == len(script.seen)
    assert {seen.settings["temperature"] for seen in script.seen} == {0}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", REGIMES)
def test_a_fault_in_any_call_of_a_regime_is_an_error_and_no_answer(name, fault, run, given):
    for purpose in purposes(lambda model: build_regime(name, model), given):
        graph = build_regime(name, FakeModel(script=Script(replies={purpose: FAULTS[fault]})), retries=0)
        trace = run(graph, given)["trace"]
        assert (trace["answer"], trace["declined"], bool(trace["error"])) == (None, False, True), purpose


@pytest.mark.parametrize("name", REASONING)
def test_a_reasoning_regime_concludes_from_given_steps_in_one_call(name, run, given):
    script = Script(decomposed="Cork")
    steps = [{"question": "" if name == "cot" else "Who wrote Dracula?", "answer": "Sheridan Le Fanu"}]
    trace = run(build_regime(name, FakeModel(script=script)), {**given, "steps": steps, "conclude": True})["trace"]
    assert (trace["answer"], trace["steps"], len(script.seen)) == ("Cork", steps, 1)
    assert "Sheridan Le Fanu" in script.seen[0].last


@pytest.mark.parametrize("name", REASONING)
def test_a_reasoning_regime_goes_on_from_given_steps_and_keeps_them(name, run, given):
    script = Script()
    steps = [{"question": "" if name == "cot" else "Who wrote Dracula?", "answer": "Sheridan Le Fanu"}]
    trace = run(build_regime(name, FakeModel(script=script)), {**given, "steps": steps})["trace"]
    assert trace["steps"][0] == steps[0]
    assert trace["steps"][1]["question"] != "Who wrote Dracula?"
    assert trace["answer"] == "Dublin"
    assert "Sheridan Le Fanu" in next(seen for seen in script.seen if seen.purpose not in ("plan", "decompose")).last


@pytest.mark.parametrize("name", METHODS)
def test_every_method_answers_when_all_agree(name, run, given):
    script = Script()
    output = run(build_gate(FakeModel(script=script), name), given)
    decision = output["decision"]
    assert json.loads(json.dumps(output)) == {"decision": decision}
    assert [decision[key] for key in ("status", "answer", "text")] == ["answered", "Dublin", "Dublin"]
    assert 0 < decision["doubt"] < 0.2 if name in PROBABILITIES else decision["doubt"] == 0
    assert [(signal["check"], signal["objects"]) for signal in decision["signals"]] == [
        (check, False) for check in METHODS[name].checks
    ]
    assert decision["usage"]["calls"] == len(script.seen)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_abstains_when_all_object(name, run, given):
    doubts = {
        "ays": "No",
        "ic-idk": "I don't know",
        "direct": lambda seen: "Cork" if seen.settings["temperature"] else None,
    }
    decision = run(build_gate(FakeModel(script=Script("Lyon", "Dublin", doubts)), name), given)["decision"]
    expected = ["abstained", None, "I don't know.", "Lyon"]
    assert [decision[key] for key in ("status", "answer", "text", "draft")] == expected
    assert 0.9 < decision["doubt"] < 1 if name in PROBABILITIES else decision["doubt"] == 1


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", METHODS)
def test_a_fault_in_any_call_of_a_method_is_an_error(name, fault, run, given):
    for purpose in purposes(lambda model: build_gate(model, name), given):
        script = Script(replies={purpose: FAULTS[fault]})
        decision = run(build_gate(FakeModel(script=script), name, retries=0), given)["decision"]
        assert (decision["status"], decision["answer"], decision["doubt"]) == ("error", None, None), purpose
        assert "Dublin" not in decision["text"]
