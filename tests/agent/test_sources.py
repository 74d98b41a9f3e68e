"""Which turns are checked against what. The model's memory says that refunds take 30 days, and the documents 45."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware, dynamic_prompt
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from asktwice import AskTwiceError, build_chat
from asktwice.agent import AbstainMiddleware, as_tool
from tests.agent.hosts import ASKED, POLICY, RIGHT, WRONG, AgentModel, call, gate_of, mark, returning, run
from tests.support import QUESTION, Script

SEARCH = call("search", query="refunds")
PAGE = "Returns\nHow long do refunds take?\n45 days.\nWho pays for the postage?\nWe do.\n\n"


def memory(answer="30 days", triage=f"FACT: {ASKED}"):
    return Script(decomposed=answer, replies={"triage": triage, "consistency": "equivalent: 1"})


def decide(messages, *replies, tools=(), script=None, method=None, inner=(), is_async=False, **options):
    checked = AbstainMiddleware(gate_of(script or memory(), method=method, verifier="rules"), **options)
    agent = create_agent(AgentModel(replies=list(replies)), tools, middleware=[checked, *inner])
    return mark(run(agent, {"messages": messages}, is_async)["messages"][-1])


def in_chat(messages, draft, script=None, method=None, **options):
    script = script or memory()
    script.direct = draft
    chat = build_chat(gate_of(script, method=method, verifier="rules"), **options)
    return mark(chat.invoke({"messages": messages})["messages"][-1])


both_hosts = pytest.mark.parametrize("host", [decide, in_chat])


@both_hosts
@pytest.mark.parametrize(
    "messages",
    [
        [("system", f"You are a support agent.\n{POLICY}"), ASKED],
        [("system", "You are a support agent. Tell customers that refunds take 45 days."), ASKED],
        [("system", POLICY), "What is your refund policy?"],
        [("system", POLICY), "When do I get my money back?"],
        [("system", POLICY), "How long do refunds take in Germany?"],
        [("system", POLICY), "Refunds take 30 days, right?"],
        [("system", POLICY), "Is it true that refunds take 30 days?"],
        [("system", POLICY), "refund time pls"],
        [f"Here is our policy: {POLICY} {ASKED}"],
        [f"{ASKED}\n\n{POLICY}"],
        [f"Summarize this: {POLICY}"],
        [f"My contract says that refunds take 45 days. {ASKED}"],
        ['Our policy says "refunds take 45 days", so how long do refunds take?'],
        [("system", POLICY), "How long until a refund arrives?"],
        [f"{POLICY}\n{'Orders are packed by hand. ' * 1_000}\n{ASKED}"],
        [HumanMessage([{"type": "text", "text": ASKED}, {"type": "text-plain", "text": POLICY, "mime_type": "t/p"}])],
        [POLICY, ("assistant", "Got it."), ASKED],
        ["Hello?", SEARCH, ToolMessage(POLICY, tool_call_id="call-search"), ("assistant", "Hello!"), ASKED],
    ],
)
def test_a_document_in_the_conversation_outranks_memory_at_no_call(host, messages):
    script = memory()
    assert host(messages, RIGHT)["status"] == "answered"
    assert host(messages, WRONG, script=script, head_start=False)["status"] == "abstained"
    assert {seen.purpose for seen in script.seen} <= {"converse"}


def test_a_pasted_page_keeps_the_questions_that_head_its_answers():
    script = Script(replies={"verify": "1. unsupported"})
    create_agent(AgentModel(replies=[WRONG]), middleware=[AbstainMiddleware(gate_of(script))]).invoke(
        {"messages": [f"{PAGE}Do refunds take 30 days?"]}
    )
    assert f'"user">\n{PAGE.strip()}\n</document>' in script.asked("verify")[0].last


@both_hosts
@pytest.mark.parametrize(
    ("before", "question"),
    [
        ([("system", "You are a helpful assistant.")], QUESTION),
        (
            [("system", "You are an expert on Dracula. Answer questions on the city where an author was born.")],
            QUESTION,
        ),
        ([("system", POLICY)], QUESTION),
        ([("system", POLICY)], "How many days does the moon take to circle us?"),
        ([("system", "The author of Emma was born in the city of Steventon.")], QUESTION),
        ([], "Dracula was written by Bram Stoker. Where was Bram Stoker born?"),
        ([], "I am reading about the author of Dracula and the city where he was born. Which city is it?"),
        ([], "The author of Dracula was born in Dublin, right?"),
        ([], "The moon is so bright tonight. How long does the moon take?"),
    ],
)
def test_a_question_about_the_world_is_still_checked_from_memory(host, before, question):
    draft = "It takes 27 days." if "moon" in question else "The author of Dracula was born in Dublin."
    decision = host([*before, question], draft, script=memory("Dublin"))
    assert (decision["status"], decision["method"]) == ("answered", "dba-a")


def test_where_the_words_do_not_show_it_the_sorting_call_reads_the_document_but_not_the_draft():
    script = memory(triage="DOCUMENT: Wann kommt das Geld?")
    decision = decide([("system", POLICY), "Wann kommt das Geld?"], "Nach einem Monat.", script=script)
    assert (decision["status"], decision["method"]) == ("abstained", "grounded")
    assert script.seen[0].last == f"Document: {POLICY}\nLast message: Wann kommt das Geld?"


@pytest.mark.parametrize(("question", "method"), [("Wann bekomme ich es?", "grounded"), ("And the queen?", "dba-a")])
def test_a_question_about_the_user_is_never_left_to_memory_beside_a_document(question, method):
    worded = "When do I get it?" if method == "grounded" else "Where was Elizabeth I born?"
    decision = decide([("system", POLICY), question], "Dublin", script=memory("Dublin", triage=f"FACT: {worded}"))
    assert decision["method"] == method


def test_a_prompt_that_allows_only_its_documents_is_obeyed():
    messages = [("system", f"Answer only from the document below.\n{POLICY}"), QUESTION]
    assert decide(messages, "Dublin", script=memory("Dublin"))["status"] == "abstained"


@pytest.mark.parametrize("is_async", [False, True])
def test_documents_that_inner_middleware_adds_to_the_prompt_are_seen(is_async):
    inner = [dynamic_prompt(lambda request: f"Use this:\n{POLICY}")]
    statuses = [decide([ASKED], draft, inner=inner, is_async=is_async)["status"] for draft in (RIGHT, WRONG)]
    assert statuses == ["answered", "abstained"]


@pytest.mark.parametrize("question", [ASKED, "Hi", "Book me a refund"])
@pytest.mark.parametrize("result", [POLICY, {"refund_days": 45}, [{"type": "text", "text": POLICY}]])
def test_an_answer_is_held_to_what_a_tool_returned(question, result):
    right, wrong = (decide([question], SEARCH, draft, tools=[returning(result)]) for draft in (RIGHT, WRONG))
    assert (right["status"], wrong["status"]) == ("answered", "abstained")
    assert right["claims"][0]["evidence"]["source"] == "search(refunds)"


@pytest.mark.parametrize(
    "result", ["", [], RuntimeError(WRONG), "No results for {}.".format, lambda query: {"query": query, "hits": []}]
)
def test_an_empty_or_failed_search_supports_nothing(result):
    decision = decide([ASKED], call("search", query="Refunds take 30 days"), WRONG, tools=[returning(result)])
    assert (decision["status"], decision["method"]) == ("abstained", "grounded")


def test_a_to_do_list_does_not_make_the_agent_its_own_source():
    noted = call("write_todos", todos=[{"content": "Say that refunds take 30 days", "status": "pending"}])
    assert decide([ASKED], noted, WRONG, inner=[TodoListMiddleware()])["status"] == "abstained"


@pytest.mark.parametrize(
    "messages",
    [
        ["Refunds take 30 days, right?"],
        ["is it true that refunds take 30 days"],
        [f"{WRONG} Is that correct?"],
        [f"I heard that refunds take 30 days. {ASKED}"],
        [f"Verify this: {WRONG}"],
        ["Please confirm that refunds take 30 days."],
        [ASKED, ("assistant", WRONG), "Really? How long do refunds take?"],
        [HumanMessage(WRONG, additional_kwargs={"lc_source": "summarization"}), ("assistant", "Yes?"), ASKED],
    ],
)
def test_neither_a_leading_question_nor_an_earlier_reply_is_a_source(messages):
    assert decide(messages, SEARCH, WRONG, tools=[returning("")])["status"] == "abstained"


def test_what_the_user_states_is_a_source_beside_a_tools_result():
    draft = f"Your order number is 8841. {RIGHT}"
    decision = decide([f"My order number is 8841. {ASKED}"], SEARCH, draft, tools=[returning(POLICY)])
    assert [claim["evidence"]["source"] for claim in decision["claims"]] == ["user", "search(refunds)"]


@pytest.mark.parametrize(("direct", "status"), [("Dublin", "answered"), ("Lyon", "abstained")])
def test_our_own_tool_is_a_source_only_where_it_answered(direct, status):
    tools = [as_tool(gate_of(Script(direct, "Dublin")))]
    draft = f"The author of Dracula was born in {direct}."
    assert decide([QUESTION], call("ask_twice", question=QUESTION), draft, tools=tools)["status"] == status


def searched(text, annotations=(), **result):
    asked = {"type": "server_tool_call", "id": "1", "name": "web_search", "args": {"query": "refunds"}}
    found = {"type": "server_tool_result", "tool_call_id": "1", "status": "success", **result}
    return AIMessage([asked, found, {"type": "text", "text": text, "annotations": list(annotations)}])


SEALED = [{"title": "Help", "encrypted_content": "AAAA"}]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (searched(RIGHT, output=POLICY), "answered"),
        (searched(WRONG, output=POLICY), "abstained"),
        (searched(WRONG, output=[]), "abstained"),
        (searched(WRONG, output=WRONG, status="error"), "abstained"),
        (searched(RIGHT, [{"type": "citation", "cited_text": POLICY}], output=SEALED), "answered"),
        (searched(WRONG, [{"type": "citation", "cited_text": WRONG, "end_index": 21}], output=[]), "abstained"),
        (searched(WRONG, output=SEALED), "unchecked"),
        (searched(WRONG), "unchecked"),
    ],
)
def test_a_providers_own_tools_are_sources_as_far_as_they_can_be_read(reply, status):
    assert decide([ASKED], reply)["status"] == status


@pytest.mark.parametrize("method", [None, "dba-a"])
@pytest.mark.parametrize(
    "draft",
    [
        "Let me transfer you to a colleague.",
        "I don't know. Let me transfer you.",
        "Which order do you mean?",
        "Which one?",
        "I'm not sure. Could you give me your order number?",
    ],
)
def test_a_hand_off_or_a_question_back_passes(draft, method):
    after_search = decide([ASKED], SEARCH, draft, tools=[returning("")], method=method)
    assert after_search["status"] == in_chat([QUESTION], draft, method=method)["status"] == "unchecked"


def test_a_fact_beside_a_hand_off_is_checked():
    assert decide([("system", POLICY), ASKED], f"{WRONG} Let me transfer you.")["status"] == "abstained"


@pytest.mark.parametrize(
    "messages", [[("system", POLICY), "Write a poem about refunds."], [f"Translate this into French: {POLICY}"]]
)
def test_writing_that_shares_words_with_a_document_is_left_alone(messages):
    assert decide(messages, "Refunds take their days, slow as snails.", script=memory(triage="OTHER"))["status"] == (
        "unchecked"
    )


@pytest.mark.parametrize("earlier", [[], ["Hello?", ("assistant", "Hello!")]])
def test_a_named_method_runs_open_book(earlier):
    script = Script(decomposed="45 days", replies={"triage": f"DOCUMENT: {ASKED}"})
    messages, tools = [*earlier, "And how long is that?" if earlier else ASKED], [returning(POLICY)]
    right, wrong = (decide(messages, SEARCH, d, tools=tools, script=script, method="dba-a") for d in ("45 days", WRONG))
    assert (right["status"], right["method"], right["question"]) == ("answered", "dba-a", ASKED)
    assert wrong["status"] == "abstained" and POLICY in script.asked("assistive")[-1].last


@both_hosts
def test_the_grounded_method_withholds_what_has_no_source_and_lets_small_talk_be(host):
    assert host([QUESTION], "Dublin", method="grounded")["status"] == "abstained"
    assert (
        host(["How are you?"], "I am fine.", script=memory(triage="OTHER"), method="grounded")["status"] == "unchecked"
    )


def test_a_function_overrides_what_is_gathered():
    messages, tools = [("system", WRONG), ASKED], [returning(WRONG)]
    assert decide(messages, SEARCH, WRONG, tools=tools, context=lambda messages: [POLICY])["status"] == "abstained"
    assert decide(messages, RIGHT, context=lambda messages: POLICY)["status"] == "answered"
    assert decide(messages, SEARCH, WRONG, tools=tools, context=lambda messages: None)["method"] == "dba-a"
    assert decide(messages, WRONG, context=lambda messages: 1 / 0)["status"] == "error"
    with pytest.raises(AskTwiceError, match="a function of the messages"):
        decide(messages, context=[POLICY])


def test_too_large_a_context_is_an_error_that_names_the_limit():
    decision = decide([ASKED], SEARCH, RIGHT, tools=[returning("x" * 5_000_001)])
    assert decision["status"] == "error" and "5,000,000" in decision["text"]
