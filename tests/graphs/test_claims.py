"""The closed-book check on long answers, through the gate."""

import re

import pytest
from langchain_core.messages import AIMessage

from asktwice import ask
from asktwice.errors import InputError
from asktwice.state.policy import Curve, Policy, Trial
from tests.support import QUESTION, FakeModel, Script

ABOUT = "Tell me about Bram Stoker."
LIFE = (
    "Bram Stoker was born in Dublin in 1851. He wrote Dracula. It is a wonderful read! "
    "Stoker managed the Lyceum Theatre."
)
WRITTEN = """Sure! Here are the questions:

**1.** In which city was Bram Stoker born? | Dublin
**1.** In which year was Bram Stoker born? | 1851
**2.** Q: Which vampire novel did Bram Stoker write?
   A: Dracula.
**3.** None (an opinion)
**4.** Which theatre did Bram Stoker manage? -> the Lyceum Theatre

Let me know if you need more."""
KNOWN = {"city": "Answer: Dublin", "year": "I believe it was 1847.\nAnswer: 1847", "novel": "Dracula"}
KNOWN["theatre"] = "Answer: The Lyceum Theatre"


def knows(**changed):
    return lambda seen: next(reply for word, reply in (KNOWN | changed).items() if word in seen.last)


def decide(draft=LIFE, question=ABOUT, replies=None, **settings):
    script = Script(replies={"questions": WRITTEN, "subquestion": knows(), "long-answer": LIFE, **(replies or {})})
    return ask(question, FakeModel(script=script), draft=draft, **settings), script


def test_one_false_fact_of_four_is_found_with_its_span_and_evidence():
    decision, script = decide(draft="\n " + LIFE)
    assert (decision.status, decision.method) == ("abstained", "claims")
    assert [(claim.text, claim.verdict) for claim in decision.claims] == [
        ("Bram Stoker was born in Dublin", "supported"),
        ("in 1851.", "contradicted"),
        ("He wrote Dracula.", "supported"),
        ("Stoker managed the Lyceum Theatre.", "supported"),
    ]
    assert all(("\n " + LIFE)[claim.start : claim.end] == claim.text for claim in decision.claims)
    assert decision.claims[1].model_dump()["evidence"] == {
        "question": "In which year was Bram Stoker born?",
        "answer": "1847",
    }
    assert decision.usage.calls == len(script.seen) == 1 + 4
    assert not any("1851" in seen.text or "wonderful" in seen.text for seen in script.asked("subquestion"))


def test_with_no_draft_it_writes_one_and_is_three_calls_deep():
    script = Script(replies={"questions": WRITTEN, "subquestion": knows(), "long-answer": LIFE}, delay=0.05)
    decision = ask(ABOUT, FakeModel(script=script), doubted="trim")
    assert decision.answer == "He wrote Dracula. It is a wonderful read! Stoker managed the Lyceum Theatre."
    assert (decision.trimmed, decision.draft, decision.usage.calls) == (True, LIFE, 2 + 4)
    asked = script.asked("subquestion")
    assert max(seen.started for seen in asked) < min(seen.ended for seen in asked)


def test_a_mark_stands_right_after_the_doubted_fact():
    assert decide(doubted="mark")[0].text == LIFE.replace("1851.", "1851. [contradicted]")


@pytest.mark.parametrize(
    "reply", ["I don't know.", "Answer: I don't know", "I'm sorry, I have no information on that."]
)
def test_not_knowing_is_unsupported(reply):
    decision, _ = decide(replies={"subquestion": knows(year="1851", theatre=reply)})
    assert [claim.verdict for claim in decision.claims] == ["supported"] * 3 + ["unsupported"]
    assert decision.status == "abstained"


@pytest.mark.parametrize(
    "replies",
    [
        {"subquestion": knows(year=ValueError("down"))},
        {"subquestion": knows(year=AIMessage("Answer: 18", response_metadata={"finish_reason": "length"}))},
        {"questions": "Bram Stoker was an Irish author, and this all looks right to me."},
        {"questions": "I'm sorry, but I can't help with that."},
        {"questions": "1. Was Bram Stoker born in 1851? | 1851"},
        {"long-answer": ValueError("down")},
    ],
)
@pytest.mark.parametrize("doubted", ["withhold", "trim"])
def test_a_failure_is_an_error_and_shows_no_draft(replies, doubted):
    decision, _ = decide(draft=None, replies=replies, doubted=doubted, retries=0)
    assert (decision.status, decision.answer, "Stoker" in decision.text) == ("error", None, False)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("1. In which year, 1851 or 1847, was Bram Stoker born? | 1851", "gave its answer away"),
        ("1. Was Bram Stoker born in 1851? | yes", "not in the sentence"),
        ("1. In which year was Bram Stoker born? | 1847", "not in the sentence"),
        ("1. In which year was he born? | 1851", "did not name"),
        ("", "1851"),
    ],
)
def test_an_unfair_question_is_never_asked_and_is_written_again(line, complaint):
    draft, rest = "Bram Stoker was born in 1851. He wrote Dracula.", "\n2. Which novel made Stoker famous? | Dracula"
    decision, script = decide(draft, replies={"questions": [line + rest, "1. In which year was Stoker born? | 1851"]})
    assert complaint in script.asked("questions")[1].last
    assert [claim.verdict for claim in decision.claims] == ["contradicted", "supported"]
    decision, script = decide(draft, replies={"questions": [line + rest, line or "1. Who?  | x"]})
    assert [claim.verdict for claim in decision.claims] == ["unchecked", "supported"]
    assert ("1 claim is unchecked" in decision.reason, len(script.asked("subquestion"))) == (True, 1)


def test_questions_numbered_in_a_row_find_their_sentences():
    written = "1. In which city was Stoker born? | Dublin\n2. In which year was Stoker born? | 1851"
    decision, _ = decide("Stoker was born in Dublin in 1851. Do read him.", replies={"questions": written})
    assert [claim.verdict for claim in decision.claims] == ["supported", "contradicted", "unchecked"]


def test_a_misnumbered_question_goes_to_the_sentence_that_has_its_answer():
    written = "1. What was Bram Stoker's trade? | writer\n1. Where was Bram Stoker born? | Dublin"
    replies = {"questions": written, "subquestion": "Dublin"}
    decision, script = decide("Bram Stoker was a writer. He was born in Dublin.", replies=replies)
    assert [claim.verdict for claim in decision.claims] == ["contradicted", "supported"]
    assert len(script.asked("questions")) == 1


def test_the_budget_goes_to_the_riskiest_and_the_rest_is_kept_unchecked():
    filler = "".join(f"The garden was {word} that summer. " for word in ["quiet", "green", "warm", "empty"] * 400)
    draft = f"{filler}Bram Stoker was born in 1851. {filler[:3000].rpartition('.')[0]}."

    def write(seen):
        number = re.search(r"(?m)^(\d+)\. Bram", seen.last)[1]
        return f"1. none\n2. none\n{number}. In which year was Bram Stoker born? | 1851"

    decision, script = decide(draft, replies={"questions": write}, max_claims=3, doubted="trim")
    unchecked = sum(claim.verdict == "unchecked" for claim in decision.claims)
    assert (len(draft) > 50_000, len(script.seen), len(script.seen[0].last) < 1_000) == (True, 2, True)
    assert f"{unchecked} claims are unchecked" in decision.reason
    assert unchecked == draft.count(".") - 3
    assert decision.answer == draft.replace("Bram Stoker was born in 1851. ", "")


def test_more_questions_than_the_budget_are_not_asked():
    written = "1. In which city was Stoker born? | Dublin\n1. In which year was Stoker born? | 1851"
    decision, script = decide(
        "Stoker was born in Dublin in 1851.", replies={"questions": written}, max_claims=1, method="claims"
    )
    assert [claim.verdict for claim in decision.claims] == ["unchecked", "contradicted"]
    assert len(script.asked("subquestion")) == 1


def test_opinion_and_code_are_no_claims():
    draft = "Tabs look nicer. You should try them.\n\n```python\nprint(1851)\n```"
    decision, script = decide(draft, replies={"questions": "1. none\n2. none"})
    assert (decision.answer, decision.claims, len(script.seen)) == (draft, [], 1)


@pytest.mark.parametrize("draft", [None, "I'm sorry, but I don't know anything about that person."])
def test_a_refusal_is_an_abstention(draft):
    decision, script = decide(draft, replies={"long-answer": "I don't know."}, method="claims")
    assert (decision.status, script.asked("questions")) == ("abstained", [])


@pytest.mark.parametrize(
    ("given", "method"),
    [
        ({"draft": "Dublin"}, "dba-a"),
        ({"draft": "Dublin, Ireland"}, "dba-a"),
        ({"draft": "Sure! The author of Dracula, Bram Stoker, was born in Dublin [1]. Hope that helps!"}, "dba-a"),
        ({"draft": "Dublin; Cork; Galway"}, "dba-a"),
        ({"draft": "Dublin. He was born there in 1851."}, "claims"),
        ({"draft": "He was born in Dublin in 1851."}, "claims"),
        ({"draft": "Dublin, which is the capital of Wales."}, "claims"),
        ({"draft": "Dublin, a city of 9 million people"}, "claims"),
        ({"draft": "Dublin. He wrote it in 1897.", "context": "Dublin."}, "grounded"),
        ({"draft": "He was an Irish writer.", "question": ABOUT}, "claims"),
        ({"draft": None}, "dba-a"),
        ({"draft": None, "question": ABOUT}, "claims"),
        ({"draft": None, "question": ABOUT, "choices": ["A poet", "A novelist"]}, "dba-a"),
        ({"draft": LIFE, "method": "dba-i"}, "dba-i"),
    ],
)
def test_auto_chooses_by_the_task_and_names_its_choice(given, method):
    assert decide(**{"question": QUESTION, **given})[0].method == method


def test_a_second_model_answers_the_questions():
    second = Script(replies={"subquestion": knows(year="1851")})
    decision, script = decide(second_model=FakeModel(script=second))
    assert (decision.status, len(script.seen), len(second.seen)) == ("answered", 1, 4)


def test_a_draft_past_the_limit_is_refused():
    with pytest.raises(InputError, match="100,000"):
        decide("It is long. " * 9_000)


def test_the_abstention_can_be_worded_by_a_function(caplog):
    async def word(decision):
        return f"Keine Ahnung ({decision.method})."

    assert decide(abstain_message=word)[0].text == "Keine Ahnung (claims)."
    assert decide(abstain_message=word, doubted="trim")[0].text.startswith("He wrote")
    for broken in (lambda decision: 1 / 0, lambda decision: None):
        decision, _ = decide(abstain_message=broken)
        assert (decision.status, decision.text) == ("abstained", "I don't know.")
    assert caplog.text.count("abstain_message failed") == 2


@pytest.mark.parametrize(("limit", "kept"), [(0.5, False), (0.75, True)])
def test_a_policy_on_claims_draws_the_line(limit, kept):
    policy = Policy(
        version=2,
        bounds="claims",
        model="m",
        method="claims",
        max_error=0.1,
        confidence=0.9,
        answer_up_to=limit,
        curve=Curve(intercept=0.0, slope=1.0),
        datasets=[],
        seed=0,
        fitted_on=1,
        tested_on=Trial(questions=1, answered=1, wrong=0),
    )
    replies = {"subquestion": knows(theatre="I don't know")}
    decision, _ = decide(replies=replies, policy=policy, override_policy=True, doubted="trim")
    assert ("1851" in decision.answer, "Lyceum" in decision.answer) == (False, kept)
