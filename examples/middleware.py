"""Check the final answers of an agent that you already have. Needs the `agent` extra and OPENAI_API_KEY."""

from langchain.agents import create_agent

from asktwice import build_gate
from asktwice.agent import AbstainMiddleware

gate = build_gate("openai:gpt-5.1")
agent = create_agent("openai:gpt-5.1", middleware=[AbstainMiddleware(gate)])

reply = agent.invoke({"messages": [("user", "In which city was the author of Dracula born?")]})["messages"][-1]
print(f"{reply.text} [{reply.response_metadata['asktwice']['status']}]")
