"""The gate as one node of your own graph, beside your own state and checkpointer."""

from typing import Any, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from asktwice import build_gate


class State(TypedDict, total=False):
    question: str  # The gate reads this
    decision: dict[str, Any]  # and writes this.
    reply: str


builder = StateGraph(State)
builder.add_node("gate", build_gate())  # ASKTWICE_MODEL, else the embedded model
builder.add_node("respond", lambda state: {"reply": state["decision"]["text"]})
builder.add_edge(START, "gate")
builder.add_edge("gate", "respond")
graph = builder.compile(checkpointer=InMemorySaver())

thread = {"configurable": {"thread_id": "1"}}
for event in graph.stream({"question": "In which city was the author of Dracula born?"}, thread, stream_mode="custom"):
    print(event)
print(graph.get_state(thread).values["reply"])
