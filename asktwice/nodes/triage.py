"""Tells whether a conversation's last turn is a factual question, and words it to stand alone."""

import re
from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

from asktwice.errors import AskTwiceError
from asktwice.nodes.progress import announce
from asktwice.nodes.replies import Unreadable
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Work
from asktwice.state.records import Record
from asktwice.state.task import MAX_QUESTION_CHARS, Task

HISTORY_MESSAGES = 8
HISTORY_CHARS = 1_000
NOT_FACTUAL = "The turn is not a factual question."

_SPEAKERS = {"human": "User", "ai": "Assistant", "tool": "Tool result"}
_COURTESY = re.compile(r"(hi|hello|hey|good (morning|afternoon|evening)|thanks|thank you|(good)?bye)( there)?\W*", re.I)
_ASKS_FOR_A_FACT = re.compile(r"((in|on|at|of|from) (what|which)|who|when|where|which|how many) [^.?!\n]+\?", re.I)
_PERSONAL = re.compile(r"\b(i|me|my|we|us|our|you|your|this|these|here|should|best|better)\b", re.I)
_VERDICT = re.compile(r"^[\W_]{0,4}(?:OTHER[\W_]*$|FACT[*_]*:[*_ ]*(\S.*))", re.I | re.M)


class Turn(Record):
    """With a `question`, the turn is for the gate. With an `error`, nobody knows. With neither, it goes unchecked."""

    question: str | None = None
    error: str | None = None


def last_user_turn(messages: Sequence[BaseMessage]) -> int | None:
    return next((at for at in reversed(range(len(messages))) if isinstance(messages[at], HumanMessage)), None)


def plainly_no_question(message: BaseMessage) -> bool:
    """A greeting, or a message about an attachment, which a closed-book check cannot see."""
    attached = any(block["type"] != "text" for block in message.content_blocks)
    return attached or bool(_COURTESY.fullmatch(message.text.strip()))


async def triage(setup: Setup, earlier: Sequence[BaseMessage], message: BaseMessage) -> Turn:
    """One short call, unless a rule is enough. An opening question keeps the user's own words."""
    if plainly_no_question(message):
        return Turn()
    text = message.text.strip()
    said = [each for each in earlier if each.type in _SPEAKERS and each.text][-HISTORY_MESSAGES:]
    if not said and _ASKS_FOR_A_FACT.fullmatch(text) and not _PERSONAL.search(text):
        return Turn(question=text)
    announce("triage")
    work = Work(setup, Task())
    history = "\n".join(f"{_SPEAKERS[each.type]}: {clip(' '.join(each.text.split()), HISTORY_CHARS)}" for each in said)
    try:
        question = await work.consult(
            "triage", read_triage, setup.model, history=history, message=clip(text, MAX_QUESTION_CHARS)
        )
    except AskTwiceError as error:
        return Turn(error=f"Sorting the turn failed: {error}.", calls=work.trace.calls)
    # The model saw only part of an oversized message, so its wording cannot stand in for it: the gate will refuse it.
    if question and (not said or len(text) > MAX_QUESTION_CHARS):
        question = text
    return Turn(question=question, calls=work.trace.calls)


def read_triage(reply: str) -> str | None:
    """The standalone question, or None for any other turn."""
    verdicts = {found.strip() for found in _VERDICT.findall(reply)}
    if len(verdicts) != 1:
        raise Unreadable('Reply with one line: "FACT: " and the question, or "OTHER".')
    return verdicts.pop() or None


def clip(text: str, limit: int) -> str:
    """Keep both ends: a request comes before or after what was pasted."""
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"
