"""Check the final answers of an agent that you already have. Needs the `agent` extra and OPENAI_API_KEY."""

from langchain.agents import create_agent

from asktwice import build_gate
from asktwice.agent import AbstainMiddleware

MODEL = "openai:gpt-6.1-terra"

gate = build_gate(MODEL)
agent = create_agent(MODEL, middleware=[AbstainMiddleware(gate)])

reply = agent.invoke({"messages": [("user", "In which city was the author of Dracula born?")]})["messages"][-1]
print(f"{reply.text} [{reply.response_metadata['asktwice']['status']}]")
