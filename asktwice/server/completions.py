"""One chat completion: the model writes it, the checker decides, and the client gets what may be shown."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from langchain_core.messages import AIMessage

from asktwice.agent.checking import KEY, is_edited, unchecked
from asktwice.agent.drafts import TOOL_CALL, Checker, Draft
from asktwice.agent.head_start import HeadStart
from asktwice.agent.messages import USER, speaker, text_of
from asktwice.agent.shadow import check_behind
from asktwice.server.messages import read_messages
from asktwice.server.upstream import Upstream
from asktwice.server.wire import DONE, ChatRequest, Refusal, chunks_of, completion, event, with_usage
from asktwice.state.records import Usage
from asktwice.state.schemas import Data

# A stream's status is held back this long for the model, so that its errors can still be a status.
PATIENCE = 15.0
KEEP_ALIVE = 1.0


class Exchange:
    def __init__(self, checker: Checker, upstream: Upstream, request: ChatRequest, *, shadow: bool) -> None:
        if request.n not in (None, 1):
            raise Refusal(400, "`n` above 1 is not supported.", "unsupported_parameter")
        if set(request.modalities or ()) - {"text"}:
            raise Refusal(400, "`modalities` other than text are not supported.", "unsupported_parameter")
        self._messages = read_messages(request.messages)
        self._checker, self._upstream, self._request, self._shadow = checker, upstream, request, shadow
        self._body = request.model_dump(exclude_unset=True)
        self._is_prose = (request.response_format or {}).get("type", "text") == "text"
        self._written = asyncio.Event()

    async def reply(self) -> Data:
        checker, messages = self._checker, self._messages
        with HeadStart(checker.recorder.gate) as ahead:
            # With tools on offer, the reply may well be a call, and the next request knows nothing of this one.
            is_last_step = speaker(messages[-1]) == USER and not self._body.get("tools")
            if checker.head_start and is_last_step and not self._shadow and not checker.exemption(messages):
                ahead.begin(partial(checker.rehearse, messages), asyncio.get_running_loop())
            try:
                whole = await self._upstream.complete(self._body)
            finally:
                self._written.set()
            choice = whole["choices"][0]
            if _calls_a_tool(choice["message"]):
                return whole | unchecked(TOOL_CALL)
            draft = Draft(text_of(AIMessage(choice["message"].get("content") or "")), editable=self._is_prose)
            if self._shadow:
                return whole | await check_behind(checker, messages, draft)
            turn, decision, metadata = await checker.handle(messages, draft, ahead)
        usage = with_usage(whole.get("usage"), decision.usage if decision else Usage.of(turn.calls))
        if decision and decision.status == "error":
            raise Refusal.of(decision)
        if decision is None or (decision.status == "answered" and not is_edited(decision)):
            return whole | {"usage": usage} | metadata
        # Nothing else is copied: thinking and log probabilities repeat the draft.
        message = {"content": decision.text} if self._is_prose else {"content": None, "refusal": decision.text}
        finish = choice["finish_reason"] if decision.status == "answered" else "stop"
        return completion(self._upstream.name, message, finish, usage) | metadata

    async def events(self) -> AsyncGenerator[str]:
        """A Refusal that comes before the first event is raised. A later one ends the stream as an error event."""
        started = False
        try:
            async with aclosing(self._as_written() if self._shadow else self._once_checked()) as events:
                async for each in events:
                    started = True
                    yield each
            yield DONE
        except Refusal as refusal:
            if not started:
                raise
            yield event(refusal.body)

    async def _once_checked(self) -> AsyncGenerator[str]:
        work, written = asyncio.create_task(self.reply()), asyncio.create_task(self._written.wait())
        try:
            await asyncio.wait([work, written], timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)
            while not (await asyncio.wait([work], timeout=KEEP_ALIVE))[0]:
                yield ": checking\n\n"
            include_usage = bool((self._request.stream_options or {}).get("include_usage"))
            for chunk in chunks_of(work.result(), include_usage=include_usage):
                yield event(chunk)
        finally:
            work.cancel()
            written.cancel()

    async def _as_written(self) -> AsyncGenerator[str]:
        parts, is_call, ended = [], False, False
        async with aclosing(self._upstream.stream(self._body)) as chunks:
            async for chunk in chunks:
                choice = (chunk.get("choices") or [{}])[0]
                delta = choice.get("delta") or {}
                parts.append(text_of(AIMessage(delta.get("content") or "")))
                is_call |= _calls_a_tool(delta)
                if choice.get("finish_reason") and not ended:
                    ended, draft = True, Draft("".join(parts), editable=self._is_prose)
                    noted = (
                        unchecked(TOOL_CALL) if is_call else await check_behind(self._checker, self._messages, draft)
                    )
                    chunk[KEY] = noted[KEY]
                yield event(chunk)
        if not ended:
            raise Refusal(502, "The model did not finish its reply.", "upstream_error")


def _calls_a_tool(message: Data) -> bool:
    return bool(message.get("tool_calls") or message.get("function_call"))
