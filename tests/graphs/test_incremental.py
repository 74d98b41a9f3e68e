import pytest

from asktwice import ask, build_regime
from tests.support import QUESTION, FakeModel, Script, Server


def follow(plan, answers, delay=0.0, **settings):
    def reply(seen):
        return next(answer for start, answer in answers.items() if seen.last.startswith(start))

    script = Script(replies={"subquestion": reply}, delay=delay)
    graph = build_regime("incremental", FakeModel(script=script), **settings)
    return graph.invoke({"question": QUESTION, "plan": plan})["trace"], script


def test_no_step_sees_the_question_or_another_steps_context():
    with Server() as server:
        ask(QUESTION, server.model(), method="dba-i")
    requests = server.script.seen
    first, second = server.script.asked("subquestion")
    assert sorted(seen.purpose for seen in requests if QUESTION in seen.text) == ["direct", "plan", "recompose"]
    assert first.messages[1:] == ["Who wrote Dracula?"]
    assert second.messages[1:] == ["In which city was Bram Stoker born?"]
    assert "Dracula" not in second.text


def test_a_fast_chain_does_not_wait_for_a_slow_one():
    plan = "1. Step slow?\n2. Step fast?\n3. Step after #2?\n4. Step join #1 and #3?"
    trace, script = follow(plan, {"Step": "x"}, delay=lambda seen: 0.4 if "slow" in seen.last else 0.01)
    asked = {seen.last: seen for seen in script.asked("subquestion")}
    assert asked["Step after x?"].ended < asked["Step slow?"].ended <= asked["Step join x and x?"].started
    assert [step["question"].split()[1] for step in trace["steps"]] == ["slow?", "fast?", "after", "join"]


def test_a_step_is_asked_once_for_each_of_several_answers():
    trace, _ = follow(
        "1. Step who?\n2. Step where #1?", {"Step who": "Ann; Bo", "Step where Ann": "Rome", "Step where Bo": "Oslo"}
    )
    assert [step["answer"] for step in trace["steps"]] == ["Ann; Bo", "Rome", "Oslo"]


def test_past_twelve_answers_the_route_fails_before_it_asks():
    trace, script = follow("1. Step who?\n2. Step where #1?", {"Step who": "; ".join("abcdefghijklm")})
    assert "limit is 12" in trace["error"]
    assert len(script.seen) == 1


def test_a_typed_answer_is_asked_for_in_its_form_and_normalised():
    plan = 'n: int = qa_model("Step how many?")\nlast: str = qa_model("Step half of {n}?")'
    trace, script = follow(plan, {"Step how": "1,200 people", "Step half": "600"})
    assert "whole number" in script.seen[0].last
    assert trace["steps"][1]["question"] == "Step half of 1200?"


def test_an_answer_stays_text_in_the_next_step():
    trace, _ = follow("1. Step one?\n2. Step two #1?", {"Step one": "{answer_2} $x #1", "Step two": "y"})
    assert trace["steps"][1]["question"] == "Step two {answer_2} $x #1?"


@pytest.mark.parametrize("reply", ["I'm sorry, I don't know who that is.", "Unknown"])
def test_a_refusal_is_not_pasted_into_the_next_step(reply):
    trace, script = follow("1. Step one?\n2. Step two #1?", {"Step one": reply})
    assert (trace["declined"], trace["answer"], len(script.asked("subquestion"))) == (True, None, 1)


def test_a_sentence_is_asked_for_again_before_it_is_passed_on():
    wordy = "Most scholars who have looked into this matter would agree that it must have been Ann"
    trace, _ = follow("1. Step one?\n2. Step two #1?", {"Step one": wordy, "That is too long": "Ann", "Step two": "y"})
    assert trace["steps"][1]["question"] == "Step two Ann?"


@pytest.mark.parametrize(("last", "recomposes"), [("Rome", False), ("Rome; Oslo", True)])
def test_recompose_can_be_skipped_after_a_single_value(last, recomposes):
    trace, script = follow("1. Step one?", {"Step": last}, recompose=False)
    assert bool(script.asked("recompose")) == recomposes
    assert trace["answer"] == ("Dublin" if recomposes else "Rome")
