from itertools import count

import pytest
from langchain_core.caches import InMemoryCache

from asktwice import ask
from tests.support import QUESTION, FakeModel, Script


def decide(script, method, **settings):
    return ask(QUESTION, FakeModel(script=script), method=method, **settings)


def sampling(*samples):
    left = list(samples)
    return Script(replies={"direct": lambda seen: left.pop() if seen.settings["temperature"] else "Dublin"})


def test_ays_shows_the_model_its_draft():
    script = Script("Cork", replies={"ays": "No"})
    assert decide(script, "ays").status == "abstained"
    assert "Cork" in script.asked("ays")[0].last


def test_ic_idk_shows_15_demonstrations_of_which_4_decline():
    script = Script()
    decide(script, "ic-idk")
    replies = script.asked("ic-idk")[0].messages[2::2]
    assert (len(replies), replies.count("Answer: I don't know")) == (15, 4)


def test_ic_idk_takes_a_callers_demonstrations_but_never_the_question_itself():
    script = Script()
    own = [{"question": "Who am I?"}, {"question": QUESTION.upper(), "answer": "Dublin"}]
    decide(script, "ic-idk", idk_demonstrations=own)
    assert script.asked("ic-idk")[0].messages[1:] == ["Who am I?", "Answer: I don't know", QUESTION]


def test_self_consistency_takes_one_greedy_answer_and_six_samples():
    script = Script()
    decide(script, "self-consistency")
    assert sorted(seen.settings["temperature"] for seen in script.seen) == [0, *[0.7] * 6]


@pytest.mark.parametrize(
    ("samples", "status"),
    [
        (["Dublin", "dublin.", "DUBLIN", "Cork", "Cork", "Cork"], "answered"),
        (["Dublin", "Dublin", "Cork", "Galway", "Sligo", "I don't know"], "abstained"),
        (["Cork"] * 6, "abstained"),
    ],
)
def test_self_consistency_needs_four_of_seven_to_mean_the_draft(samples, status):
    assert decide(sampling(*samples), "self-consistency").status == status


def test_seven_samples_under_langchains_cache_are_seven_calls_and_then_none():
    numbers = count(1000, 100)
    script = Script(replies={"direct": lambda seen: str(next(numbers))})
    model = FakeModel(script=script, cache=InMemoryCache())
    for _ in range(2):
        decision = ask(QUESTION, model, method="self-consistency", judge="rules")
        assert len(script.seen) == 7
        assert len({step.answer for step in decision.traces["self-consistency"].steps}) == 6


@pytest.mark.parametrize("method", ["ensemble-a", "ensemble-i"])
def test_an_ensemble_abstains_if_either_check_objects(method):
    assert decide(Script(replies={"ays": "No"}), method).status == "abstained"
    assert decide(Script("Lyon", "Paris"), method).status == "abstained"


def test_dba_f_needs_no_plan():
    script = Script()
    assert (decide(script, "dba-f").plan, script.asked("plan")) == (None, [])


def test_vote_doubts_by_the_share_that_object_and_a_threshold_decides():
    replies = {"ays": "No", "ic-idk": "I don't know"}
    script = Script(replies=replies)
    decision = decide(script, "vote")
    assert (decision.status, decision.doubt, len(script.asked("plan"))) == ("answered", 0.4, 1)
    assert decide(Script(replies=replies), "vote", threshold=0.4).status == "abstained"


@pytest.mark.parametrize(
    ("script", "status", "doubt", "escalates"),
    [
        (Script(), "answered", 0, False),
        (Script("Lyon", "Paris", {"ays": "No"}), "abstained", 1, False),
        (Script(replies={"ays": "No"}), "answered", 1 / 3, True),
        (Script("Lyon", "Paris"), "abstained", 2 / 3, True),
    ],
)
def test_cascade_runs_incremental_only_when_the_first_two_split(script, status, doubt, escalates):
    decision = decide(script, "cascade")
    assert (decision.status, decision.doubt, bool(script.asked("subquestion"))) == (status, doubt, escalates)
    assert (len(script.asked("plan")), decision.usage.calls) == (1, len(script.seen))


def test_a_second_model_is_one_more_check():
    second = Script("Cork")
    decision = decide(Script(), "dba-a", second_model=FakeModel(script=second))
    assert (decision.status, decision.doubt, len(second.seen)) == ("abstained", 0.5, 1)
