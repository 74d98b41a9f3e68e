"""The gate as middleware for LangChain's `create_agent`: it checks the agent's final answer as its draft."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, NotRequired, get_args

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.runtime import Runtime
from langgraph.types import Command

from asktwice.agent.checking import KEY, Listener, check_turn, redact, reply_of, require_gate, unchecked
from asktwice.agent.replies import draft_in, has_tool_results, marked, reply_in, used_provider_tool
from asktwice.agent.review import hold, review
from asktwice.agent.turns import NOT_FACTUAL, last_asked, sort_turn
from asktwice.errors import AskTwiceError, look_up
from asktwice.graphs.compiled import config_of
from asktwice.models.bridge import run_blocking
from asktwice.nodes.runnables import Graph
from asktwice.state.records import Decision
from asktwice.state.schemas import Data

OnAbstain = Literal["replace", "annotate", "interrupt"]
OnError = Literal["replace", "annotate", "interrupt", "raise"]
Request = ModelRequest[Any]
Response = ModelResponse[Any]
Result = Response | ExtendedModelResponse[Any]

NOTES = {
    "abstained": "(This answer did not pass a consistency check and may be wrong.)",
    "error": "(This answer is unchecked: the check failed.)",
}
FROM_TOOLS = "The answer rests on tool results."

# Tags are inherited, so the draft stays off the stream even if inner middleware swaps the model.
_OFF_STREAM: RunnableConfig = {"run_name": "asktwice:draft", "tags": ["nostream"]}


class ReviewState(AgentState[Any]):
    asktwice_held: NotRequired[Annotated[Data | None, PrivateStateAttr]]


class AbstainMiddleware(AgentMiddleware[ReviewState, Any, Any]):
    """Checks each final answer to a factual question. Put it first in the list, so that it sees what the rest do.

    Every reply's `response_metadata["asktwice"]` is the redacted decision, or has the status "unchecked".

    Args:
        gate: From `build_gate`. Its model also tells factual questions from other turns.
        on_abstain: "replace" the reply, "annotate" it, or "interrupt" for a person. The last two show the draft.
        on_error: The same for a check that failed, or "raise" an AskTwiceError.
        check_tool_answers: Also check answers that rest on tool results, although the gate cannot see those.
        on_decision: Is handed each decision in full.
    """

    state_schema = ReviewState

    def __init__(
        self,
        gate: Graph,
        *,
        on_abstain: OnAbstain = "replace",
        on_error: OnError = "replace",
        check_tool_answers: bool = False,
        on_decision: Listener | None = None,
    ) -> None:
        super().__init__()
        look_up(dict.fromkeys(get_args(OnAbstain)), on_abstain, "on_abstain")
        look_up(dict.fromkeys(get_args(OnError)), on_error, "on_error")
        self._gate = require_gate(gate)
        self._actions = {"abstained": on_abstain, "error": on_error}
        self._check_tool_answers, self._listener = check_tool_answers, on_decision

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Result:
        if reason := self._exemption(request):
            return marked(handler(request), unchecked(reason))
        response = RunnableLambda[None, Response](lambda _: handler(request)).invoke(None, _OFF_STREAM)
        return run_blocking(self._check(request, response))

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Result:
        async def draft(_: None) -> Response:
            return await handler(request)

        if reason := self._exemption(request):
            return marked(await handler(request), unchecked(reason))
        return await self._check(request, await RunnableLambda(draft).ainvoke(None, _OFF_STREAM))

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

    def _exemption(self, request: Request) -> str | None:
        """Why the reply will go unchecked, where that is known beforehand. Such a reply streams token by token."""
        asked = last_asked(request.messages)
        if asked is None or asked.plainly_no_question:
            return NOT_FACTUAL
        if not self._check_tool_answers and has_tool_results(request, request.messages[asked.start :]):
            return FROM_TOOLS
        return None

    async def _check(self, request: Request, response: Response) -> Result:
        reply = reply_in(response)
        if reply is None or (draft := draft_in(response, reply)) is None:
            return marked(response, unchecked("The turn is a tool call."))
        if not draft.strip():
            return marked(response, unchecked("The reply has no text."))
        if not self._check_tool_answers and used_provider_tool(reply):
            return marked(response, unchecked(FROM_TOOLS))
        seen = [each for each in request.messages if not (self._check_tool_answers and each.type == "tool")]
        turn = await sort_turn(config_of(self._gate), seen)
        if not turn.question and not turn.fault:
            return marked(response, unchecked(NOT_FACTUAL))
        return self._act(await check_turn(self._gate, turn, self._listener, draft=draft), response, reply)

    def _act(self, decision: Decision, response: Response, reply: AIMessage) -> Result:
        action = self._actions.get(decision.status)
        if action == "raise":
            raise AskTwiceError(f"The check failed. {decision.reason}")
        if action in (None, "annotate"):
            return marked(response, {KEY: redact(decision)}, NOTES.get(decision.status, ""))
        # Nothing else is copied: thinking, log probabilities and the provider's own fields repeat the draft.
        stand_in = reply_of(decision).model_copy(update={"name": reply.name, "usage_metadata": reply.usage_metadata})
        if action == "replace":
            return ModelResponse([stand_in])
        held = {**hold(response, decision), "stand_in": stand_in.id}
        return ExtendedModelResponse(ModelResponse([stand_in]), Command(update={"asktwice_held": held}))
