"""Reads what tools returned, those that the agent ran and those that its provider did, as sources."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from asktwice.agent.messages import parts_of, text_of
from asktwice.state.claims import Claim, Source

# An argument of this many words is the agent's own prose. A shorter one says what was looked up.
PROSE_WORDS = 3
_MEDIA = ("image", "image_url", "audio", "video", "file")


class Result(NamedTuple):
    """`source` is None where the tool failed. A result is `unseen` where the model was shown more than its text."""

    source: Source | None
    unseen: bool = False


def tool_results(messages: Sequence[BaseMessage]) -> Iterator[Result]:
    arguments: dict[str | None, tuple[str, Any]] = {}
    for message in messages:
        if isinstance(message, AIMessage):
            arguments |= {call["id"]: (call["name"], call["args"]) for call in message.tool_calls}
            yield from _from_provider(message)
        elif isinstance(message, ToolMessage):
            yield _from_tool(message, *arguments.get(message.tool_call_id, (message.name or "tool", {})))


def _from_tool(message: ToolMessage, name: str, arguments: Any) -> Result:
    decision = message.artifact if isinstance(message.artifact, dict) and "signals" in message.artifact else {}
    if message.status == "error" or decision.get("status") in ("abstained", "error"):
        return Result(None)
    if decision.get("status") == "answered":
        text = text_of(message)
        for claim in map(Claim.model_validate, decision.get("claims", ())):
            text = text.replace(claim.text, "") if claim.doubted else text
        # A bare answer means something only beside its question.
        return Result(Source(name=name, text=f"{decision['question'].rstrip('?')}: {text}"))
    records = [part for part in parts_of(message) if isinstance(part, dict) and "text" not in part]
    data = [_written(part) for part in records if part.get("type") not in _MEDIA]
    text = "\n".join(filter(None, [text_of(message), *data]))
    return Result(_source(name, arguments, text), unseen=len(data) < len(records))


def _from_provider(message: AIMessage) -> Iterator[Result]:
    """Web search and the like leave their results inside the reply."""
    blocks: list[Any] = [] if isinstance(message.content, str) else message.content_blocks
    calls = {block.get("id"): block for block in blocks if block["type"] == "server_tool_call"}
    # A citation with a place in the reply quotes the reply, and not the page.
    notes = [note for block in blocks for note in block.get("annotations") or ()]
    cited = [note for note in notes if note.get("cited_text") and "end_index" not in note]
    for block in blocks:
        if block["type"] != "server_tool_result":
            continue
        call, output = calls.get(block.get("tool_call_id"), {}), block.get("output")
        if block.get("status") == "error":
            yield Result(None)
            continue
        only_links = output is None or (isinstance(output, Mapping) and output.keys() == {"sources"})
        sealed = not cited and "encrypted_content" in repr(output)
        text = "" if only_links else _written(output)
        yield Result(_source(call.get("name") or "tool", call.get("args"), text), unseen=only_links or sealed)
    for note in cited:
        yield Result(Source(name=note.get("url") or note.get("title") or "citation", text=note["cited_text"]))


def _source(name: str, arguments: Any, text: str) -> Source:
    """What a tool only hands back, as a to-do list or "no results for ..." does, is still the agent's own word."""
    values = list(dict.fromkeys(_values(arguments)))
    for prose in (value for value in values if len(value.split()) >= PROSE_WORDS):
        for form in {prose, json.dumps(prose)[1:-1], repr(prose)[1:-1]}:
            if form in text:
                echo = re.escape(form)
                text = re.sub(rf"""(?m)(?<=["'“`]){echo}(?=["'”`])|(?:: |for |[-\]] ){echo}\.?$|^{echo}$""", "", text)
    about = ", ".join(value for value in values if 0 < len(value.split()) < PROSE_WORDS)
    return Source(name=f"{name}({about[:80]})" if about else name, text=text)


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _values(each)
    elif value is not None:
        yield str(value)


def _written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(_legible(value), ensure_ascii=False, default=str)


def _legible(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _legible(each) for key, each in value.items() if not str(key).startswith("encrypted")}
    return [_legible(each) for each in value] if isinstance(value, list) else value
