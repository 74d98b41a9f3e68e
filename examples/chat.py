"""A conversation in which every factual question, follow-ups included, goes through the gate."""

from asktwice import build_chat, build_gate

chat = build_chat(build_gate())  # ASKTWICE_MODEL, else the embedded model

messages = []
for text in ("In which city was the author of Dracula born?", "and where did he die?", "Thanks!"):
    messages = chat.invoke({"messages": [*messages, ("user", text)]})["messages"]
    reply = messages[-1]
    print(f"{text}\n  {reply.text} [{reply.response_metadata['asktwice']['status']}]")
