import subprocess
import sys
import threading
from collections import Counter

import pytest
from langchain.agents import create_agent

from asktwice import AskTwiceError, flush
from asktwice.agent import AbstainMiddleware
from asktwice.store import backlog
from tests.agent.hosts import (
    ASKED,
    POLICY,
    RIGHT,
    AgentModel,
    WordModel,
    call,
    gate_of,
    mark,
    returning,
    run,
    says,
    stream,
)
from tests.agent.test_log import events
from tests.support import QUESTION, Script

SHADOW = {"on_abstain": "pass", "on_error": "pass"}


def agent_of(model, gate, tools=(), prompt=None, **options):
    return create_agent(model, tools, system_prompt=prompt, middleware=[AbstainMiddleware(gate, **options)])


def held_by(go):
    return lambda decision: go.wait(30) and "I don't know."


@pytest.mark.parametrize("is_async", [False, True])
def test_a_reply_streams_and_ends_before_its_check_does(is_async, tmp_path):
    go, heard = threading.Event(), []
    gate = gate_of(log=tmp_path, abstain_message=held_by(go))
    agent = agent_of(WordModel(replies=["It was Lyon"]), gate, on_decision=heard.append, **SHADOW)
    parts = stream(agent, says(), is_async, stream_mode=["messages", "values"])
    assert [part[0].text for mode, part in parts if mode == "messages" and part[0].text] == ["It ", "was ", "Lyon"]
    reply = parts[-1][1]["messages"][-1]
    assert (reply.text, mark(reply)["status"], heard) == ("It was Lyon", "unchecked", [])
    go.set()
    (event,) = events(tmp_path)
    assert (event.status, event.action, event.id, heard[0].id) == ("abstained", "pass", mark(reply)["id"], event.id)


def test_a_full_queue_drops_checks_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setitem(backlog.LIMITS, "checks", 2)
    go, before = threading.Event(), flush().dropped
    agent = agent_of(AgentModel(replies=["Lyon"] * 3), gate_of(log=tmp_path, abstain_message=held_by(go)), **SHADOW)
    assert [agent.invoke(says())["messages"][-1].text for _ in range(3)] == ["Lyon"] * 3
    go.set()
    assert Counter(event.status for event in events(tmp_path)) == {"abstained": 2, "unchecked": 1}
    assert flush().dropped - before == Counter(checks=1)


ENDING = """
import asyncio, sys
from tests.agent.hosts import *
from tests.support import Server

server = Server(Script("Lyon", "Paris", delay=0.3)).__enter__()
gate = build_gate(server.model(), log=sys.argv[1])
shadow = AbstainMiddleware(gate, on_abstain="pass", on_error="pass")
asyncio.run(create_agent(AgentModel(replies=["Lyon"]), middleware=[shadow]).ainvoke(says()))
"""


def test_checks_are_finished_as_the_process_exits(tmp_path):
    subprocess.run([sys.executable, "-c", ENDING, tmp_path], check=True, timeout=120)
    assert [event.status for event in events(tmp_path)] == ["abstained"]


def test_one_outcome_may_pass_while_the_other_is_acted_on():
    def reply(script=None, **options):
        message = agent_of(AgentModel(replies=["Lyon"]), gate_of(script), **options).invoke(says())["messages"][-1]
        return message.text == "Lyon", mark(message)["status"]

    down = Script(replies={"*": RuntimeError("down")})
    assert [reply(down, on_error="pass"), reply(on_error="pass")] == [(True, "error"), (False, "abstained")]
    assert [reply(down, on_abstain="pass"), reply(on_abstain="pass")] == [(False, "error"), (True, "abstained")]


def test_a_reply_that_passes_is_not_trimmed():
    draft, gate = f"{RIGHT} Gifts earn 12 points.", gate_of(verifier="rules", doubted="trim")
    reply = run(agent_of(AgentModel(replies=[draft]), gate, prompt=POLICY, on_abstain="pass"), says(ASKED), False)
    assert reply["messages"][-1].text == draft and mark(reply["messages"][-1])["trimmed"]


def test_a_sample_checks_a_share_of_turns_and_logs_the_rest(tmp_path):
    model = AgentModel(replies=[call("search", query="refunds"), RIGHT] * 40)
    agent = agent_of(model, gate_of(verifier="rules", log=tmp_path), [returning(POLICY)], sample=0.25)
    for number in range(40):
        agent.invoke({"messages": [{"role": "user", "content": ASKED, "id": str(number)}]})
    found = Counter(event.reason or event.status for event in events(tmp_path))
    assert 4 <= found["answered"] <= 16 and found["The turn is not in the sample."] == 40 - found["answered"]


def test_a_turn_outside_the_sample_streams_and_costs_nothing():
    agent = agent_of(WordModel(replies=["In Lyon"]), gate_of(script := Script()), sample=0)
    assert [each.text for each, _ in stream(agent, says(QUESTION), False, stream_mode="messages")][:2] == [
        "In ",
        "Lyon",
    ]
    assert not script.seen
    with pytest.raises(AskTwiceError, match="from 0 to 1"):
        AbstainMiddleware(gate_of(), sample=10)
