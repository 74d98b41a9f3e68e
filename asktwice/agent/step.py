"""One call of an agent's model under the middleware: what begins beside it, and what becomes of its reply."""

import asyncio
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse
from langchain_core.messages import AIMessage
from langgraph.types import Command

from asktwice.agent.checking import KEY, is_edited, reply_of, unchecked
from asktwice.agent.drafts import TOOL_CALL, Checker, Draft, Outcome
from asktwice.agent.head_start import HeadStart
from asktwice.agent.messages import USER, speaker, turn_key
from asktwice.agent.replies import draft_in, marked, reply_in, with_reply
from asktwice.agent.retry import RETRIED, cleaned, hand_back, is_no_better, may_retry
from asktwice.agent.review import hold
from asktwice.agent.shadow import check_behind
from asktwice.agent.turns import Turn
from asktwice.agent.watching import Conversation
from asktwice.errors import AskTwiceError
from asktwice.graphs.compiled import config_of, method_of
from asktwice.models.bridge import background_loop, caller_blocks
from asktwice.nodes.decision_rules import GROUNDED
from asktwice.state.task import Task

Request = ModelRequest[Any]
Response = ModelResponse[Any]
Result = Response | ExtendedModelResponse[Any]
# The turns that wait for a tool, by `turn_key`, oldest first. Some never come back.
Paused = dict[bytes, HeadStart]

MAX_PAUSED = 1_000
NOTES = {
    "abstained": "(This answer did not pass a consistency check and may be wrong.)",
    "error": "(This answer is unchecked: the check failed.)",
}


class Step:
    """The model is to be called with `config`. `loop` is None for a caller who blocks."""

    def __init__(self, checker: Checker, paused: Paused, request: Request, loop: asyncio.AbstractEventLoop | None):
        self._checker, self._paused, self._request, self._loop = checker, paused, request, loop
        self._gate, self._actions = checker.recorder.gate, checker.recorder.actions
        self._seen = Conversation(request)
        self._key, exempt = turn_key(self._seen.messages), checker.exemption(self._seen.messages)
        self._is_shadow = not exempt and set(self._actions.values()) == {"pass"}
        is_held = not exempt and not self._is_shadow
        is_first = bool(request.messages) and speaker(request.messages[-1]) == USER
        self.config = self._seen.config(hold=is_held)
        fresh = HeadStart(self._gate)
        self.ahead = fresh if is_first else paused.pop(self._key, fresh)
        if is_held and is_first and checker.head_start:
            self._seen.on_start = self._begin

    async def take(self, response: Response) -> Result | Request:
        """The result, or else a request for a second try."""
        if (draft := _draft(response)) is None:
            self._pause()
            return marked(response, unchecked(TOOL_CALL))
        if self._is_shadow:
            return marked(response, await check_behind(self._checker, self._seen.messages, draft))
        outcome = await self._checker.handle(self._seen.messages, draft, self.ahead)
        decision, messages = outcome.decision, self._request.messages
        if self._actions["abstained"] != "retry" or not decision or not may_retry(decision, messages):
            return self._act(response, outcome)
        self._first = response, outcome
        again: list[Any] = [*messages, *hand_back(config_of(self._gate), decision)]
        return self._request.override(messages=again)

    async def take_second(self, response: Response) -> Result:
        (first, outcome), draft = self._first, _draft(response)
        reply = reply_in(response) or AIMessage("")
        if draft and outcome.decision and is_no_better(draft.as_checked().text, outcome.decision):
            return self._act(first, outcome, is_second=True)
        if draft:
            outcome = await self._checker.handle(self._seen.messages, draft, HeadStart(self._gate), before=outcome.turn)
        else:
            outcome = Outcome(Turn(), None, unchecked(TOOL_CALL))
        reply = cleaned(reply, reply_in(first) or AIMessage(""), keep_text=not reply.tool_calls)
        return self._act(with_reply(response, reply), outcome, is_second=True)

    def _begin(self) -> None:
        seen = self._seen
        caller_blocks.set(self._loop is None)
        self.ahead.begin(
            lambda: self._checker.rehearse(seen.messages, None, seen.release), self._loop or background_loop()
        )

    def _pause(self) -> None:
        """A reply that follows a tool call is as a rule checked against the result, which needs none of the calls."""
        is_grounded = method_of(self._gate).for_task(Task(context=[])).checks == (GROUNDED,)
        self.ahead.pause(cancel=is_grounded and self._checker.context is None)
        self._paused[self._key] = self.ahead
        for key in list(self._paused)[:-MAX_PAUSED]:
            self._paused.pop(key, None)

    def _act(self, response: Response, outcome: Outcome, *, is_second: bool = False) -> Result:
        decision, metadata = outcome.decision, {KEY: outcome.metadata[KEY] | ({RETRIED: True} if is_second else {})}
        action = decision and self._actions.get("abstained" if is_edited(decision) else decision.status)
        if decision is None or action in (None, "pass"):
            return marked(response, metadata)
        if is_edited(decision):
            action = "replace"
        if action == "raise":
            raise AskTwiceError(f"The check failed. {decision.reason}")
        if action == "annotate":
            return marked(response, metadata, NOTES[decision.status])
        # Nothing else is copied: thinking, log probabilities and the provider's own fields repeat the draft.
        reply = reply_in(response) or AIMessage("")
        copied = {"name": reply.name, "usage_metadata": reply.usage_metadata, "response_metadata": metadata}
        stand_in = reply_of(decision).model_copy(update=copied)
        if action != "interrupt":
            return ModelResponse([stand_in])
        held = hold(self._request.state, response, decision, stand_in)
        return ExtendedModelResponse(ModelResponse([stand_in]), Command(update=held))


def _draft(response: Response) -> Draft | None:
    reply = reply_in(response) or AIMessage("")
    text = draft_in(response, reply)
    return None if text is None else Draft(text, (reply,), editable=response.structured_response is None)
