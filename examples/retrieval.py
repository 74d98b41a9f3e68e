"""A support agent whose replies are held to what its search finds. Needs the `agent` extra."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage

from asktwice import build_gate
from asktwice.agent import AbstainMiddleware
from asktwice.models.local import LocalChatModel

MODEL = os.environ.get("ASKTWICE_MODEL") or "local"  # Or one such as "openai:NAME".
ARTICLES = {
    "refund": "Refunds are paid within 45 days.",
    "shipping": "Shipping is free for orders above $50, and costs $4.90 otherwise.",
}


def search(query: str) -> str:
    """Search the shop's help articles."""
    return "\n".join(text for topic, text in ARTICLES.items() if topic in query.lower()) or "Nothing found."


@wrap_model_call
def search_first(request, handler):
    """The embedded model cannot call tools, so this makes the call for it."""
    last = request.messages[-1]
    if last.type == "human":
        return AIMessage("", tool_calls=[{"name": "search", "args": {"query": last.text}, "id": last.id}])
    return handler(request.override(tools=[]))


gate = build_gate(MODEL, doubted="trim")
checked = AbstainMiddleware(gate, on_decision=lambda decision: print(f"  ({decision.reason})"))
agent = create_agent(
    LocalChatModel() if MODEL == "local" else MODEL,
    tools=[search],
    system_prompt="You answer a shop's customers, in one short sentence.",
    middleware=[checked, search_first] if MODEL == "local" else [checked],
)

for question in ("How long does a refund take?", "How long is a gift card valid?"):
    print(question)
    reply = agent.invoke({"messages": [("user", question)]})["messages"][-1]
    print(f"  {reply.text} [{reply.response_metadata['asktwice']['status']}]")
