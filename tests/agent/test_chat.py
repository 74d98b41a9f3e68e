import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver

from asktwice import AskTwiceError, build_chat
from asktwice.agent.turns import read_triage
from asktwice.nodes.replies import Unreadable
from tests.agent.hosts import THREAD, chat, gate_of, mark, says
from tests.support import QUESTION, Script


def test_a_follow_up_is_made_to_stand_alone():
    script = Script(replies={"triage": "FACT: Where did the author of Dracula die?", "converse": "You are welcome."})
    graph = chat(gate_of(script), InMemorySaver())
    for text in (QUESTION, "and where did he die?", "Thanks!"):
        messages = graph.invoke(says(text), THREAD)["messages"]
    first, second, third = messages[1::2]
    assert (first.text, mark(first)["question"]) == ("Dublin", QUESTION)
    assert mark(second)["question"] == "Where did the author of Dracula die?"
    assert (third.text, mark(third)["status"]) == ("You are welcome.", "unchecked")
    (asked,) = script.asked("triage")
    assert asked.last == f"User: {QUESTION}\nAssistant: Dublin\nLast message: and where did he die?"
    assert script.asked("converse")[0].messages[1:3] == [QUESTION, "Dublin"]


def test_an_opening_question_keeps_the_users_words():
    graph = build_chat(gate_of(Script(replies={"triage": "FACT: Who wrote it?"})))
    assert mark(graph.invoke(says("Name Dracula's author."))["messages"][-1])["question"] == "Name Dracula's author."


@pytest.mark.parametrize("text", ["Hello", "Name Dracula's author."])
def test_an_outage_is_an_error_that_the_host_hears_of(text):
    async def listen(decision):
        heard.append(decision.reason)

    heard = []
    graph = build_chat(gate_of(Script(replies={"*": RuntimeError("down")})), on_decision=listen)
    assert mark(graph.invoke(says(text))["messages"][-1])["status"] == "error"
    assert len(heard) == 1 and "down" in heard[0]


@pytest.mark.parametrize(
    ("bad", "cause"), [({"messages": []}, "must end with"), (says(" "), "no text"), (says("x" * 100_001), "limit")]
)
def test_unusable_messages_are_refused(bad, cause):
    with pytest.raises(AskTwiceError, match=cause):
        build_chat(gate_of()).invoke(bad)


@pytest.mark.parametrize(
    ("reply", "question"),
    [("OTHER", None), ("**Other.**", None), ("**FACT:** Who?", "Who?"), ("It asks for a name.\nfact: Who?", "Who?")],
)
def test_a_verdict_is_read_however_it_is_dressed(reply, question):
    assert read_triage(reply) == question


@pytest.mark.parametrize("reply", ["FACT:", "Paris", "Other cities are larger.", "OTHER\nFACT: Who?"])
def test_an_unclear_verdict_is_no_pass(reply):
    with pytest.raises(Unreadable):
        read_triage(reply)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.text(st.characters(exclude_characters="\n"), max_size=40))
def test_any_question_survives_reading(tail):
    assert read_triage(f"FACT: W{tail}") == f"W{tail}".strip()
