"""Hosts that embed the gate, and an agent's model that streams its tokens."""

import asyncio
import json
import time
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import StructuredTool, ToolException
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel, Field

from asktwice import build_chat, build_gate
from asktwice.agent import AbstainMiddleware, as_tool
from tests.support import QUESTION, FakeModel, Script

THREAD = {"configurable": {"thread_id": "1"}}
POLICY = "Refunds take 45 days. Shipping is free above $50."
ASKED, RIGHT, WRONG = "How long do refunds take?", "Refunds take 45 days.", "Refunds take 30 days."


class AgentModel(BaseChatModel):
    """Gives its replies in turn, and fails if it is asked once too often. A function gives its reply late."""

    replies: list[Any]
    heard: list[Any] = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "agent"

    def bind_tools(self, tools, **kwargs):
        return self

    def _next(self, messages):
        self.heard.append(messages)
        reply = self.replies.pop(0)
        reply = reply() if callable(reply) else reply
        return AIMessage(reply) if isinstance(reply, str) else reply

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=self._next(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self._next(messages)
        calls = [
            {"name": each["name"], "id": each["id"], "args": json.dumps(each["args"])} for each in reply.tool_calls
        ]
        yield ChatGenerationChunk(message=AIMessageChunk(reply.content, tool_call_chunks=calls))


class WordModel(AgentModel):
    """Streams a word at a time, and calls `pause` before the last."""

    pause: Any = bool

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        *words, last = self._next(messages).text.split(" ")
        yield from (ChatGenerationChunk(message=AIMessageChunk(f"{word} ")) for word in words)
        self.pause()
        yield ChatGenerationChunk(message=AIMessageChunk(last))


def until(condition):
    end = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < end, "It never happened."
        time.sleep(0.005)


def call(name, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call-{name}"}])


def returning(result, name="search"):
    """A tool that gives this, or what this function makes of its query. An exception makes it fail."""

    def look_up(query: str):
        if isinstance(result, Exception):
            raise ToolException(str(result))
        return result(query) if callable(result) else result

    return StructuredTool.from_function(look_up, name=name, description="Look something up.", handle_tool_error=True)


def gate_of(script=None, **settings):
    return build_gate(FakeModel(script=script or Script("Lyon", "Paris")), retries=0, **settings)


def says(text=QUESTION):
    return {"messages": [{"role": "user", "content": text}]}


def mark(message):
    return message.response_metadata["asktwice"]


def run(graph, given, is_async, config=THREAD):
    return asyncio.run(graph.ainvoke(given, config)) if is_async else graph.invoke(given, config)


def stream(graph, given, is_async, **options):
    async def collect():
        return [part async for part in graph.astream(given, THREAD, **options)]

    return asyncio.run(collect()) if is_async else list(graph.stream(given, THREAD, **options))


class HostState(MessagesState):
    question: str
    decision: dict


class HostContext(BaseModel):
    model: str = "the host's own setting"


def subgraph(gate, saver, **options):
    host = StateGraph(HostState, context_schema=HostContext)
    host.add_node("read", lambda state: {"question": state["messages"][-1].text})
    host.add_node("gate", gate)
    host.add_node("reply", lambda state: {"messages": [AIMessage(state["decision"]["text"])]})
    host.add_edge(START, "read").add_edge("read", "gate").add_edge("gate", "reply")
    return host.compile(checkpointer=saver, **options)


def chat(gate, saver):
    return build_chat(gate).copy({"checkpointer": saver})


def middleware(gate, saver):
    return create_agent(AgentModel(replies=["Lyon"]), middleware=[AbstainMiddleware(gate)], checkpointer=saver)


def tool(gate, saver):
    model = AgentModel(replies=[call("ask_twice", question=QUESTION), "Sorry."])
    return create_agent(model, [as_tool(gate)], checkpointer=saver)


HOSTS = [subgraph, chat, middleware, tool]
