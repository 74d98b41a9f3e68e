"""Sends one request through a LangChain chat model and reads the reply. `model.py` adds the retries."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig

from asktwice.errors import AskTwiceError
from asktwice.models.bridge import in_thread
from asktwice.models.connection import Connection
from asktwice.models.failures import Failure, diagnose
from asktwice.models.quirks import has_no_temperature
from asktwice.models.request import Request
from asktwice.models.secrets import find_secrets, hide_from_request_logs, redact
from asktwice.state.records import Call

MAX_REPLY_CHARS = 200_000

_ROLES = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}
_REFUSALS = {"refusal", "content_filter", "safety", "prohibited_content", "blocklist", "recitation", "spii"}
_OPTIONAL = ("temperature", "top_p", "reasoning_effort")


class Client:
    """`reconnect` is for the `Connection`. `prepare` loads an embedded model, before any deadline starts."""

    def __init__(
        self,
        chat: BaseChatModel,
        reconnect: Callable[[], BaseChatModel] | None = None,
        prepare: Callable[[], None] | None = None,
    ) -> None:
        self.chat = chat
        self.url = str(getattr(chat, "openai_api_base", None) or getattr(chat, "base_url", None) or "")
        self.secrets = find_secrets(chat, self.url)
        hide_from_request_logs(self.secrets)
        self._connection, self._prepare = Connection(chat, reconnect), prepare
        self._fields = type(chat).model_fields
        self._unsupported: set[str] = {"temperature", "top_p"} if has_no_temperature(chat) else set()

    async def attempt(self, request: Request, timeout: float) -> Call | Failure:
        """Send the request once. Nothing that comes back holds a key."""
        if self._prepare:
            try:
                await in_thread(self._prepare)
            except AskTwiceError as error:
                return self._tidied(Failure("fatal", "could not be loaded", str(error)))
            self._prepare = None
        settings = self._settings(request)
        try:
            async with asyncio.timeout(timeout):
                message = await self._send(request, settings)
        except Exception as error:
            failure = diagnose(error)
            adjusted = failure.kind == "rejected" and self._drop_refused(settings, failure.said)
            return self._tidied(replace(failure, kind="adjusted") if adjusted else failure)
        text = message.text or str(message.additional_kwargs.get("refusal") or "")
        if len(text) > MAX_REPLY_CHARS:
            return Failure("rejected", f"sent a reply of more than {MAX_REPLY_CHARS:,} characters, which is the limit")
        usage = message.usage_metadata
        return Call(
            purpose=request.purpose,
            model="",
            served_by=redact(str(message.response_metadata.get("model_name") or ""), self.secrets) or None,
            # JSON can carry half of a surrogate pair, which nothing downstream could store or print.
            reply=redact(text.encode(errors="replace").decode(), self.secrets),
            finish=_finish_of(message),
            greedy=settings.get("temperature") == 0,
            input_tokens=usage["input_tokens"] if usage else 0,
            output_tokens=usage["output_tokens"] if usage else 0,
        )

    def _tidied(self, failure: Failure) -> Failure:
        return replace(failure, said=" ".join(redact(failure.said, self.secrets).split())[:400].rstrip("."))

    def _settings(self, request: Request) -> dict[str, Any]:
        """The decoding settings to send, less those that this model is known to refuse."""
        wanted: dict[str, Any] = {"temperature": request.temperature, "top_p": request.top_p}
        if "temperature" in self._unsupported and "reasoning_effort" in self._fields:
            chosen = getattr(self.chat, "reasoning_effort", None) or getattr(self.chat, "reasoning", None)
            wanted["reasoning_effort"] = None if chosen else "medium"
        wanted["max_output_tokens" if "max_output_tokens" in self._fields else "max_tokens"] = request.max_tokens
        return {name: value for name, value in wanted.items() if value is not None and name not in self._unsupported}

    def _drop_refused(self, sent: dict[str, Any], complaint: str) -> bool:
        """Remember any setting that a server's complaint names. True if the request is worth sending again."""
        refused = {name for name in _OPTIONAL if name in sent and re.search(name.replace("_", ".?"), complaint, re.I)}
        self._unsupported |= refused
        return bool(refused)

    async def _send(self, request: Request, settings: dict[str, Any]) -> AIMessage:
        fields = {name: value for name, value in settings.items() if name in self._fields}
        fields |= {name: None for name in self._unsupported if name in self._fields}
        # A model with no such fields has no settings to restore, so it hears of them only when we sample.
        extra = {name: value for name, value in settings.items() if name not in fields and request.temperature}
        if request.stop:
            extra["stop"] = list(request.stop)
        messages: list[BaseMessage] = [_ROLES[role](text) for role, text in request.messages]
        if request.temperature:
            # No provider is sent this, but LangChain's caches key on it.
            messages[-1].response_metadata["sample"] = [request.sample, request.temperature, request.top_p]
        config: RunnableConfig = {"run_name": f"asktwice:{request.purpose}", "tags": ["nostream"]}
        return await self._connection.send(messages, config, fields, extra)


def _finish_of(message: AIMessage) -> Literal["stop", "length", "refusal"]:
    """Why a reply ended. Providers report a cut-off or a safety block in the metadata, and raise nothing."""
    meta = message.response_metadata
    keys = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason")
    reasons = {str(meta.get(key)).lower() for key in keys}
    blocked = (meta.get("prompt_feedback") or {}).get("block_reason")
    if reasons & _REFUSALS or message.additional_kwargs.get("refusal") or blocked:
        return "refusal"
    return "length" if reasons & {"length", "max_tokens"} else "stop"
