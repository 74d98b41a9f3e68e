"""The gate as a chat graph over `messages`: factual questions go through it, and other turns get a plain reply."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, MessagesState, StateGraph

from asktwice.agent.checking import Listener, check_turn, failure, reply_of, report, require_gate, unchecked
from asktwice.agent.turns import HISTORY_MESSAGES, NOT_FACTUAL, Turn, clip, last_asked, sort_turn, text_of
from asktwice.errors import AskTwiceError, InputError
from asktwice.graphs.compiled import Gate, config_of
from asktwice.models.bridge import run_blocking
from asktwice.nodes.asker import Asker, Declined
from asktwice.nodes.config import Config
from asktwice.nodes.runnables import Graph, Node
from asktwice.state.records import Fault
from asktwice.state.schemas import Data
from asktwice.state.task import MAX_QUESTION_CHARS, Task

MAX_MESSAGE_CHARS = 100_000
NO_REPLY = "Something failed, so I cannot reply."

_ROLES = {"human": "user", "ai": "assistant"}


class ChatState(MessagesState):
    turn: Data


def build_chat(gate: Graph, *, on_decision: Listener | None = None) -> Graph:
    """Compile a graph that answers the last of `{"messages": [...]}` with one more.

    The reply's `response_metadata["asktwice"]` is the redacted decision, or has the status "unchecked".
    `on_decision` is handed each decision in full.
    """
    checker = require_gate(gate)

    async def sort(state: Data) -> Data:
        _require_question(state["messages"])
        turn = await sort_turn(config_of(checker), state["messages"])
        if turn.fault:
            return {"turn": {}, "messages": [reply_of(await check_turn(checker, turn, on_decision))]}
        # The calls are kept for their usage alone: a model may have answered where it was asked to sort.
        turn.calls = [call.model_copy(update={"reply": ""}) for call in turn.calls]
        return {"turn": turn.model_dump()}

    def choose(state: Data) -> str:
        if not state["turn"]:
            return END
        return "gate" if state["turn"]["question"] else "converse"

    # LangGraph draws the gate inside its node because this function's closure holds it.
    def check(state: Data) -> Data:
        return run_blocking(_check(checker, state, on_decision))

    async def acheck(state: Data) -> Data:
        return await _check(checker, state, on_decision)

    async def converse(state: Data) -> Data:
        try:
            reply = AIMessage(await _converse(config_of(checker), state["messages"]))
        except Declined:
            reply = AIMessage("I cannot help with that.")
        except AskTwiceError as error:
            decision = failure(checker, Turn.model_validate(state["turn"]), Fault.of(error, doing="replying"))
            await report(decision, on_decision)
            return {"messages": [reply_of(decision).model_copy(update={"content": NO_REPLY})]}
        reply.response_metadata = unchecked(NOT_FACTUAL)
        return {"messages": [reply]}

    graph: StateGraph[ChatState, Any, MessagesState, MessagesState]
    graph = StateGraph(ChatState, input_schema=MessagesState, output_schema=MessagesState)
    graph.add_node("triage", Node(sort))
    graph.add_node("gate", RunnableLambda[Any, Data](check, afunc=acheck))
    graph.add_node("converse", Node(converse))
    graph.add_edge(START, "triage")
    graph.add_conditional_edges("triage", choose, ["gate", "converse", END])
    graph.set_finish_point("gate")
    graph.set_finish_point("converse")
    return graph.compile(name="chat")


def _require_question(messages: Sequence[BaseMessage]) -> None:
    asked = last_asked(messages)
    if asked is None or last_asked(messages[-1:]) is None:
        raise InputError("`messages` must end with a message from the user.")
    text = asked.text
    if not text:
        raise InputError("The user's message has no text.")
    if len(text) > MAX_MESSAGE_CHARS:
        raise InputError(f"The user's message has {len(text):,} characters; the limit is {MAX_MESSAGE_CHARS:,}.")


async def _check(gate: Gate, state: Data, listener: Listener | None) -> Data:
    return {"messages": [reply_of(await check_turn(gate, Turn.model_validate(state["turn"]), listener))]}


async def _converse(config: Config, messages: Sequence[BaseMessage]) -> str:
    asker = Asker(config, Task())
    request = asker.request("converse", config.model, values={"message": text_of(messages[-1])})
    (_, instruction), *_, last = request.messages
    system = "\n\n".join([instruction, *(text_of(each) for each in messages if each.type == "system")])
    said = [each for each in messages[:-1] if each.type in _ROLES and text_of(each)][-HISTORY_MESSAGES:]
    history = [(_ROLES[each.type], clip(text_of(each), MAX_QUESTION_CHARS)) for each in said]
    return await asker.send(replace(request, messages=(("system", system), *history, last)), config.model)
