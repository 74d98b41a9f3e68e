"""The gate as middleware for LangChain's `create_agent`: it checks the agent's final answer as its draft."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, get_args

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.runtime import Runtime
from langgraph.types import Command

from asktwice.agent.checking import KEY, is_edited, reply_of, unchecked
from asktwice.agent.drafts import Checker, ContextFunction
from asktwice.agent.recording import Listener, Recorder, require_gate
from asktwice.agent.redaction import redact
from asktwice.agent.replies import Conversation, draft_in, marked, reply_in, with_reply
from asktwice.agent.retry import RETRIED, cleaned, hand_back, is_no_better, may_retry
from asktwice.agent.review import hold, review
from asktwice.agent.turns import Turn
from asktwice.errors import AskTwiceError, look_up
from asktwice.graphs.compiled import config_of
from asktwice.models.bridge import run_blocking
from asktwice.nodes.runnables import Graph
from asktwice.state.records import Decision
from asktwice.state.schemas import Data

OnAbstain = Literal["replace", "annotate", "interrupt", "retry"]
OnError = Literal["replace", "annotate", "interrupt", "raise"]
Request = ModelRequest[Any]
Response = ModelResponse[Any]
Result = Response | ExtendedModelResponse[Any]

NOTES = {
    "abstained": "(This answer did not pass a consistency check and may be wrong.)",
    "error": "(This answer is unchecked: the check failed.)",
}

# Tags are inherited, so the draft stays off the stream even if inner middleware swaps the model.
_OFF_STREAM: RunnableConfig = {"run_name": "asktwice:draft", "tags": ["nostream"]}


class ReviewState(AgentState[Any]):
    asktwice_held: NotRequired[Annotated[Data | None, PrivateStateAttr]]


class _Attempt(NamedTuple):
    """What the agent wrote, and what became of it. It has no decision where the turn goes unchecked."""

    response: Response
    turn: Turn
    decision: Decision | None = None
    is_second: bool = False


class AbstainMiddleware(AgentMiddleware[ReviewState, Any, Any]):
    """Checks each final answer, against its sources or from memory. Put it first, so that it sees what the rest do.

    Every reply's `response_metadata["asktwice"]` is the redacted decision, or has the status "unchecked".

    Args:
        gate: From `build_gate`. Its model also tells factual questions from other turns.
        on_abstain: "replace" the reply, "annotate" it, or "interrupt" for a person. The last two show the draft.
            "retry" hands the doubted claims back to the agent once, and replaces a second reply that is doubted too.
        on_error: For a check that failed: "replace", "annotate", "interrupt", or "raise" an AskTwiceError.
        check_tool_answers: With False, an answer passes unchecked once a tool has returned a result.
        context: A function from the messages to the context, in place of the tool results, the system prompt and
            what the user stated. Where it gives None, the answer is checked from memory.
        on_decision: Is handed each decision in full.
    """

    state_schema = ReviewState

    def __init__(
        self,
        gate: Graph,
        *,
        on_abstain: OnAbstain = "replace",
        on_error: OnError = "replace",
        check_tool_answers: bool = True,
        context: ContextFunction | None = None,
        on_decision: Listener | None = None,
        every_turn: bool = False,
    ) -> None:
        super().__init__()
        look_up(dict.fromkeys(get_args(OnAbstain)), on_abstain, "on_abstain")
        look_up(dict.fromkeys(get_args(OnError)), on_error, "on_error")
        self._actions = {"abstained": on_abstain, "error": on_error}
        self._recorder = Recorder(require_gate(gate), on_decision, every_turn, self._actions)
        self._checker = Checker(self._recorder, context, check_tool_answers)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Result:
        seen = Conversation(request)
        if reason := self._checker.exemption(seen.messages):
            return run_blocking(self._skip(seen, handler(request), Turn(unchecked=reason)))
        writer = RunnableLambda[Request, Response](handler).with_config(_OFF_STREAM, callbacks=[seen])
        attempt = run_blocking(self._check(seen, writer.invoke(request)))
        if again := self._again(request, attempt):
            attempt = run_blocking(self._check(seen, writer.invoke(again), attempt))
        return run_blocking(self._act(seen, attempt))

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Result:
        async def write(asked: Request) -> Response:
            return await handler(asked)

        seen = Conversation(request)
        if reason := self._checker.exemption(seen.messages):
            return await self._skip(seen, await handler(request), Turn(unchecked=reason))
        writer = RunnableLambda[Request, Response](write).with_config(_OFF_STREAM, callbacks=[seen])
        attempt = await self._check(seen, await writer.ainvoke(request))
        if again := self._again(request, attempt):
            attempt = await self._check(seen, await writer.ainvoke(again), attempt)
        return await self._act(seen, attempt)

    @hook_config(can_jump_to=["end"])
    def after_model(self, state: ReviewState, runtime: Runtime[Any]) -> Data | None:
        """The interrupt has a node of its own, so that resuming repeats neither the answer nor the check."""
        last = state["messages"][-1] if state["messages"] else None
        if not isinstance(last, AIMessage) or last.response_metadata.get(KEY, {}).get("status") not in self._actions:
            return None
        update: Data = {}
        if (held := state.get("asktwice_held")) and held["stand_in"] == last.id:
            update = {**review(held, last), "asktwice_held": None}
        # An agent that owes structured output would otherwise ask its model again, and again.
        return {**update, "jump_to": "end"} if "structured_response" in state else update

    async def aafter_model(self, state: ReviewState, runtime: Runtime[Any]) -> Data | None:
        return self.after_model(state, runtime)

    async def _check(self, seen: Conversation, response: Response, first: _Attempt | None = None) -> _Attempt:
        reply = reply_in(response) or AIMessage("")
        draft, decision = draft_in(response, reply), None
        if draft is None:
            turn = Turn(unchecked="The turn is a tool call.")
        elif first and first.decision and is_no_better(draft, first.decision):
            return first._replace(is_second=True)
        else:
            turn = await self._checker.sort(seen.messages, draft, reply, before=first.turn if first else None)
            if not turn.unchecked:
                decision = await self._checker.check(turn, draft, editable=response.structured_response is None)
        if first is None:
            return _Attempt(response, turn, decision)
        reply = cleaned(reply, reply_in(first.response) or AIMessage(""), keep_text=not reply.tool_calls)
        return _Attempt(with_reply(response, reply), turn, decision, is_second=True)

    def _again(self, request: Request, attempt: _Attempt) -> Request | None:
        decision = attempt.decision
        if self._actions["abstained"] != "retry" or not decision or not may_retry(decision, request.messages):
            return None
        messages: list[Any] = [*request.messages, *hand_back(config_of(self._recorder.gate), decision)]
        return request.override(messages=messages)

    async def _skip(self, seen: Conversation, response: Response, turn: Turn, **more: bool) -> Response:
        """A tool call is a step of a turn, and is not recorded."""
        draft = draft_in(response, reply_in(response) or AIMessage(""))
        metadata = (
            unchecked(turn.unchecked or "") if draft is None else await self._checker.skip(seen.messages, turn, draft)
        )
        return marked(response, {KEY: metadata[KEY] | more})

    async def _act(self, seen: Conversation, attempt: _Attempt) -> Result:
        response, turn, decision, is_second = attempt
        retried = {RETRIED: True} if is_second else {}
        if decision is None:
            return await self._skip(seen, response, turn, **retried)
        metadata = {KEY: redact(decision) | retried}
        action = "replace" if is_edited(decision) else self._actions.get(decision.status)
        if action == "raise":
            raise AskTwiceError(f"The check failed. {decision.reason}")
        if action in (None, "annotate"):
            return marked(response, metadata, NOTES.get(decision.status, ""))
        # Nothing else is copied: thinking, log probabilities and the provider's own fields repeat the draft.
        reply = reply_in(response) or AIMessage("")
        copied = {"name": reply.name, "usage_metadata": reply.usage_metadata, "response_metadata": metadata}
        stand_in = reply_of(decision).model_copy(update=copied)
        if action != "interrupt":
            return ModelResponse([stand_in])
        held = {**hold(response, decision), "stand_in": stand_in.id}
        return ExtendedModelResponse(ModelResponse([stand_in]), Command(update={"asktwice_held": held}))
