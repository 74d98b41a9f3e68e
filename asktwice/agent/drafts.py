"""How a conversation's draft reply is handled, by the chat graph and the middleware alike. It knows no agent."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from langchain_core.messages import BaseMessage

from asktwice.agent.checking import check_turn, unchecked
from asktwice.agent.messages import last_asked
from asktwice.agent.recording import Recorder
from asktwice.agent.sources import Gathered, gather
from asktwice.agent.tool_results import tool_results
from asktwice.agent.turns import NOT_FACTUAL, Turn, sort_turn
from asktwice.claims import split_claims
from asktwice.errors import InputError
from asktwice.matching import declines
from asktwice.models.bridge import call_function, in_thread
from asktwice.state.context import Context, read_context
from asktwice.state.events import Event
from asktwice.state.records import Decision, Fault, Usage
from asktwice.state.schemas import Data
from asktwice.state.task import MAX_DRAFT_CHARS

FROM_TOOLS = "The answer rests on tool results."
UNSEEN = "The answer may rest on something that the check cannot read."
NO_CLAIM = "The reply states nothing to check."

# From the conversation, system prompt first, to its context. None has the reply checked from memory.
ContextFunction = Callable[[list[BaseMessage]], Context | Awaitable[Context | None] | None]

_MOVES_ON = re.compile(
    r"(?i)^wh\w+ .*\?|\w \w+ \w+[?？]|\b(?:transfer|connect|escalat|forward|hand|pass you|put you|colleague|contact)"
)


@dataclass(frozen=True)
class Checker:
    """`messages` are the conversation so far. A provider's tool results come in the `reply`, beside the draft."""

    recorder: Recorder
    context: ContextFunction | None = None
    check_tool_answers: bool = True

    def __post_init__(self) -> None:
        if self.context is not None and not callable(self.context):
            raise InputError(f"`context` is a function of the messages, not {type(self.context).__name__}.")

    def exemption(self, messages: Sequence[BaseMessage], *reply: BaseMessage) -> str | None:
        """Why the reply goes unchecked, whatever it says. Such a reply may be streamed."""
        asked = last_asked(messages)
        if asked is None or not (asked.text or asked.attached):
            return NOT_FACTUAL
        results = list(tool_results([*messages[asked.start :], *reply]))
        if not self.check_tool_answers and any(result.source for result in results):
            return FROM_TOOLS
        if asked.attached or (self.context is None and any(result.unseen for result in results)):
            return UNSEEN
        return NOT_FACTUAL if asked.is_courtesy and not results else None

    async def gather(self, messages: Sequence[BaseMessage], *reply: BaseMessage) -> Gathered:
        try:
            if self.context is None:
                return await in_thread(lambda: gather([*messages, *reply]))
            given = await call_function(self.context, list(messages))
            sources = [] if given is None else read_context(given)
        except InputError as error:
            return Gathered(fault=Fault(kind="input", message=str(error)))
        except Exception as error:
            return Gathered(fault=Fault.of(error, "gathering the context"))
        return Gathered(sources, retrieved=sources, binding=given is not None)

    async def sort(
        self,
        messages: Sequence[BaseMessage],
        draft: str,
        *reply: BaseMessage,
        gathered: Gathered | None = None,
        before: Turn | None = None,
    ) -> Turn:
        """A second draft keeps the question that it had `before`, and cannot escape from a context to memory."""
        asked = last_asked(messages)
        if (reason := self.exemption(messages, *reply)) or asked is None:
            return Turn(unchecked=reason)
        if not draft.strip():
            return Turn(unchecked="The reply has no text.")
        if len(draft) <= MAX_DRAFT_CHARS and await in_thread(lambda: _gives_no_answer(draft)):
            return Turn(unchecked=NO_CLAIM)
        gathered = gathered or await self.gather(messages, *reply)
        if gathered.fault:
            return Turn(fault=gathered.fault)
        # An agent that looked something up is held to what it found, even if that was nothing.
        used_tools = self.check_tool_answers and any(tool_results([*messages[asked.start :], *reply]))
        used_tools &= self.context is None or gathered.binding
        if before:
            from_memory = before.context is None and not used_tools
            return Turn(question=before.question, context=None if from_memory else gathered.sources)
        turn = await sort_turn(self.recorder.gate, messages, asked, gathered, draft, used_tools=used_tools)
        if not self.check_tool_answers and self.context is None and turn.context and gathered.retrieved:
            return Turn(unchecked=FROM_TOOLS, calls=turn.calls)
        return turn

    async def check(self, turn: Turn, draft: str, *, editable: bool = True) -> Decision:
        return await check_turn(self.recorder, turn, draft=draft, editable=editable)

    async def skip(self, messages: Sequence[BaseMessage], turn: Turn, draft: str) -> Data:
        """Record a reply that goes unchecked, and return its metadata."""
        asked, usage = last_asked(messages), Usage.of(turn.calls)
        event = Event(reason=turn.unchecked or "", question=asked.text if asked else "", draft=draft, usage=usage)
        await self.recorder.note(event)
        return unchecked(event.reason, id=event.id)


def _gives_no_answer(draft: str) -> bool:
    """As a hand-off or a question back does. A word or two may be an answer, and a bare refusal is an abstention."""
    if split_claims(draft):
        return False
    return bool(_MOVES_ON.search(draft)) or (len(draft.split()) > 2 and declines(draft) is not True)
