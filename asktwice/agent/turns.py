"""Sorts a conversation's last turn, for the chat graph and the middleware alike: is it a question to check?"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from asktwice.errors import AskTwiceError
from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.progress import announce
from asktwice.nodes.replies import Unreadable
from asktwice.state.records import Fault, Record
from asktwice.state.task import MAX_QUESTION_CHARS, Task

HISTORY_MESSAGES = 8
HISTORY_CHARS = 1_000
NOT_FACTUAL = "The turn is not a factual question."

_SPEAKERS = {"human": "User", "user": "User", "ai": "Assistant", "assistant": "Assistant", "tool": "Tool result"}
_COURTESY = re.compile(r"(hi|hello|hey|good (morning|afternoon|evening)|thanks|thank you|(good)?bye)( there)?\W*", re.I)
_ASKS_FOR_A_FACT = re.compile(r"((in|on|at|of|from) (what|which)|who|when|where|which|how many) [^.?!\n]+\?", re.I)
_PERSONAL = re.compile(r"\b(i|me|my|we|us|our|you|your|this|these|here|should|best|better)\b", re.I)
_VERDICT = re.compile(r"^[\W_]{0,4}(?:OTHER[\W_]*$|FACT[*_]*:[*_ ]*(\S.*))", re.I | re.M)


class Turn(Record):
    """With a `question`, the turn is for the gate. With a `fault`, nobody knows. With neither, it goes unchecked."""

    question: str | None = None
    fault: Fault | None = None


class Asked(NamedTuple):
    """What the user has said since the last reply, which starts at message `start`."""

    start: int
    text: str
    attached: bool

    @property
    def plainly_no_question(self) -> bool:
        """A greeting, or a message about an attachment, which a closed-book check cannot see."""
        return self.attached or not self.text or bool(_COURTESY.fullmatch(self.text))


def last_asked(messages: Sequence[BaseMessage]) -> Asked | None:
    """A user may write several messages before the reply: a question, and then "Thanks!"."""
    pending: list[int] = []
    for at in reversed(range(len(messages))):
        if _speaker(messages[at]) == "User":
            pending.insert(0, at)
        elif pending and _speaker(messages[at]) == "Assistant" and not getattr(messages[at], "tool_calls", None):
            break
    if not pending:
        return None
    texts = [text for at in pending if (text := text_of(messages[at]).strip())]
    meant = [text for text in texts if not _COURTESY.fullmatch(text)] or texts[-1:]
    attached = any(_text_in(part) is None for at in pending for part in _parts(messages[at]))
    return Asked(pending[0], "\n".join(meant), attached)


def text_of(message: BaseMessage) -> str:
    """LangChain's own `text` leaves out a provider's kinds of text part, such as `input_text`."""
    return "\n".join(filter(None, map(_text_in, _parts(message))))


def _parts(message: BaseMessage) -> Sequence[str | dict[str, Any]]:
    return [message.content] if isinstance(message.content, str) else message.content


def _text_in(part: str | dict[str, Any]) -> str | None:
    if isinstance(part, str):
        return part
    return str(part["text"]) if "text" in part and str(part.get("type", "text")).endswith("text") else None


def _speaker(message: BaseMessage) -> str | None:
    return _SPEAKERS.get(getattr(message, "role", message.type).removesuffix("MessageChunk").lower())


async def sort_turn(config: Config, messages: Sequence[BaseMessage]) -> Turn:
    """One short call, unless a rule is enough. An opening question keeps the user's own words."""
    asked = last_asked(messages)
    if asked is None or asked.plainly_no_question:
        return Turn()
    text = asked.text
    said = [each for each in messages[: asked.start] if _speaker(each) and text_of(each)][-HISTORY_MESSAGES:]
    if not said and _ASKS_FOR_A_FACT.fullmatch(text) and not _PERSONAL.search(text):
        return Turn(question=text)
    announce("triage")
    asker = Asker(config, Task())
    history = "\n".join(f"{_speaker(each)}: {clip(' '.join(text_of(each).split()), HISTORY_CHARS)}" for each in said)
    try:
        question = await asker.consult(
            "triage", read_triage, config.model, history=history, message=clip(text, MAX_QUESTION_CHARS)
        )
    except AskTwiceError as error:
        return Turn(fault=Fault.of(error, doing="sorting the turn"), calls=asker.trace.calls)
    # The model saw only part of an oversized message, so its wording cannot stand in for it: the gate will refuse it.
    if question and (not said or len(text) > MAX_QUESTION_CHARS):
        question = text
    return Turn(question=question, calls=asker.trace.calls)


def read_triage(reply: str) -> str | None:
    """The standalone question, or None for any other turn."""
    verdicts = {found.strip() for found in _VERDICT.findall(reply)}
    if len(verdicts) != 1:
        raise Unreadable("That sorts nothing", 'Reply with one line: "FACT: " and the question, or "OTHER".')
    return verdicts.pop() or None


def clip(text: str, limit: int) -> str:
    """Keep both ends: a request comes before or after what was pasted."""
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"
