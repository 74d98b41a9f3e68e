"""The gate as a tool. Put it in an agent's `tools`, or call it as an agent would."""

from asktwice import build_gate
from asktwice.agent import as_tool

tool = as_tool(build_gate())  # ASKTWICE_MODEL, else the embedded model

arguments = {"question": "In which city was the author of Dracula born?"}
message = tool.invoke({"type": "tool_call", "id": "1", "name": tool.name, "args": arguments})
print(f"{message.text} [{message.artifact['status']}]")
