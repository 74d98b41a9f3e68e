import asyncio
from itertools import count

from asktwice import build_regime
from tests.support import QUESTION, FakeModel, Script, Server


def factor(replies, question=QUESTION, **settings):
    script = Script(replies=replies)
    graph = build_regime("factored", FakeModel(script=script), **settings)
    # `abatch` has the lowest recursion limit.
    return asyncio.run(graph.abatch([{"question": question}]))[0]["trace"], script


def asked(trace):
    return [step["question"] for step in trace["steps"]]


def test_subquestions_are_answered_at_once_and_each_sees_nothing_else():
    replies = {
        "decompose": "1. Step north?\n2. Step south?\n3. Step join #1 and #2?",
        "update": ["3. Step join #1 and #2?", "DONE"],
    }
    script = Script(replies={**replies, "conclude": "(B)"}, delay=lambda seen: 0.3 * (seen.purpose == "subquestion"))
    with Server(script) as server:
        trace = build_regime("factored", server.model()).invoke({"question": QUESTION, "choices": ["Cork", "Sligo"]})[
            "trace"
        ]
    first, second, join = script.asked("subquestion")
    assert {first.last, second.last, join.last} == {"Step north?", "Step south?", "Step join Dublin and Dublin?"}
    for seen in (first, second, join):
        assert len(seen.messages) == 2
        assert not any(word in seen.messages[0] for word in ("Dracula", "Cork", "Sligo", "Step"))
    assert first.started < second.ended and second.started < first.ended
    assert trace["answer"] == "Sligo"
    assert all(text in script.asked("conclude")[0].last for text in (QUESTION, "Q: Step north?\nA: Dublin"))


def test_the_model_can_drop_and_edit_open_subquestions():
    trace, script = factor(
        {"decompose": "1. Step a?\n2. Step b #1?\n3. Step c #2?", "update": ["1. Step edited?", "DONE"]}
    )
    assert asked(trace) == ["Step a?", "Step edited?"]
    assert "1. Step a? Answer: Dublin\nOpen:\n2. Step b #1?\n3. Step c #2?" in script.asked("update")[0].last


def test_references_follow_a_subquestion_that_was_answered_out_of_order():
    _, script = factor({"decompose": "1. Step a?\n2. Step b #1?\n3. Step c?\n4. Step d #2 #3?", "update": "DONE"})
    assert "2. Step c? Answer: Dublin\nOpen:\n3. Step b #1?\n4. Step d #3 #2?" in script.asked("update")[0].last


def test_a_list_that_never_ends_stops_at_the_budget_of_rounds():
    numbers = count()
    trace, _ = factor({"update": lambda seen: f"1. Step {next(numbers)}?"}, max_rounds=10)
    assert (len(trace["steps"]), trace["answer"]) == (10, "Dublin")
    assert trace["notes"] == ["the budget of 10 rounds ran out before the list did"]


def test_a_long_list_stops_at_the_budget_of_subquestions():
    long = "\n".join(f"{number}. Step {number}?" for number in range(1, 40))
    trace, script = factor({"decompose": long, "update": long})
    assert len(script.asked("subquestion")) == 12
    assert "12 subquestions ran out" in trace["notes"][0]


def test_a_model_that_repeats_itself_is_stopped():
    trace, _ = factor({"update": "2. Who wrote Dracula?"})
    assert asked(trace) == ["Who wrote Dracula?"]
    assert "repeated" in trace["notes"][0]


def test_a_reference_to_a_missing_step_is_never_asked():
    trace, _ = factor({"update": "2. Step about #7?"})
    assert asked(trace) == ["Who wrote Dracula?"]
    assert "missing step #7" in trace["notes"][0]
    trace, _ = factor({"decompose": "1. Step about #2?\n2. Step about #1?"})
    assert (trace["answer"], "missing step" in trace["error"]) == (None, True)


def test_a_number_sign_from_the_question_is_no_reference():
    trace, _ = factor({"decompose": "1. Step the #1 hit of 1985?", "update": "DONE"}, "Who sang the #1 hit of 1985?")
    assert asked(trace) == ["Step the #1 hit of 1985?"]


def test_the_question_itself_is_never_a_subquestion():
    trace, _ = factor({"decompose": f"1. {QUESTION}", "reword": "Step in other words?", "update": f"2. {QUESTION}"})
    assert asked(trace) == ["Step in other words?"]
