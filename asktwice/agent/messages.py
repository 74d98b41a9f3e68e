"""Reads a conversation's messages: who speaks, what they say, and where the last turn begins."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

USER, ASSISTANT, TOOL, SYSTEM = "User", "Assistant", "Tool result", "System"
HISTORY_MESSAGES = 8

_SPEAKERS = {"human": USER, "user": USER, "ai": ASSISTANT, "assistant": ASSISTANT, "tool": TOOL}
_SPEAKERS |= {"system": SYSTEM, "developer": SYSTEM}
_COURTESY = re.compile(r"(hi|hello|hey|good (morning|afternoon|evening)|thanks|thank you|(good)?bye)( there)?\W*", re.I)

# Only what opens a reply is thinking, since what is taken for it goes unchecked. A template may write the opening tag.
_THINKING = re.compile(r"\A(?:\s*+<(think|thinking)>.*?</\1>|.*?\n</think>\n)\s*", re.S)


class Asked(NamedTuple):
    """What the user has said since the last reply, which starts at message `start`."""

    start: int
    text: str
    attached: bool

    @property
    def is_courtesy(self) -> bool:
        return bool(_COURTESY.fullmatch(self.text))


def last_asked(messages: Sequence[BaseMessage]) -> Asked | None:
    """A user may write several messages before the reply: a question, and then "Thanks!"."""
    pending: list[int] = []
    for at in reversed(range(len(messages))):
        if speaker(messages[at]) == USER:
            pending.insert(0, at)
        elif pending and speaker(messages[at]) == ASSISTANT and not getattr(messages[at], "tool_calls", None):
            break
    if not pending:
        return None
    texts = [text for at in pending if (text := text_of(messages[at]).strip())]
    meant = [text for text in texts if not _COURTESY.fullmatch(text)] or texts[-1:]
    attached = any(_text_in(part) is None for at in pending for part in parts_of(messages[at]))
    return Asked(pending[0], "\n".join(meant), attached)


def turn_key(messages: Sequence[BaseMessage]) -> bytes:
    """Tells the last turn from others. A client may give many messages one id, or none."""
    asked = last_asked(messages)
    named = ascii((messages[asked.start].id, asked.text)) if asked else ""
    return hashlib.sha256(named.encode()).digest()


def speaker(message: BaseMessage) -> str | None:
    return _SPEAKERS.get(getattr(message, "role", message.type).removesuffix("MessageChunk").lower())


def text_of(message: BaseMessage) -> str:
    """LangChain's own `text` leaves out a plain text file, and a provider's kinds of text, such as `input_text`."""
    return "\n".join(filter(None, map(_text_in, parts_of(message))))


def after_thinking(reply: str) -> str:
    """Servers of open models leave the thinking in a reply's text."""
    return _THINKING.sub("", reply)


def parts_of(message: BaseMessage) -> Sequence[str | dict[str, Any]]:
    return [message.content] if isinstance(message.content, str) else message.content


def _text_in(part: str | dict[str, Any]) -> str | None:
    if isinstance(part, str):
        return part
    return str(part["text"]) if "text" in part and "text" in str(part.get("type", "text")) else None


def clip(text: str, limit: int) -> str:
    """Keep both ends: a request comes before or after what was pasted."""
    half = (limit - len(" [...] ")) // 2
    return text if len(text) <= limit else f"{text[:half]} [...] {text[-half:]}"
