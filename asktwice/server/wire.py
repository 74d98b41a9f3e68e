"""OpenAI's formats: what a client may send, errors, and a completion as a stream of events."""

import json
import math
import time
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from asktwice.state.records import Decision, Usage
from asktwice.state.schemas import Data

DONE = "data: [DONE]\n\n"

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_STATUS_OF_FAULT = {"input": 400, "deadline": 504}


class ChatRequest(BaseModel):
    """Any further parameter is forwarded as it is."""

    model_config = ConfigDict(extra="allow")

    messages: list[Data] = Field(min_length=1, max_length=10_000)
    model: str | None = Field(default=None, description="Ignored: the server has one model.")
    stream: bool | None = None
    stream_options: Data | None = None
    n: int | None = Field(default=None, description="Only 1 is supported.")
    modalities: list[str] | None = Field(default=None, description="Only text is supported.")
    response_format: Data | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: str | list[str] | None = None


class CheckRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str
    draft: str | None = Field(default=None, min_length=1, description="If left out, the model answers.")
    context: Any = Field(default=None, description="A text, or a list of texts or JSON values.")
    choices: list[str] | None = None


class Refusal(Exception):
    """An error for the client. Its message holds no key and no withheld text."""

    def __init__(self, status: int, message: str, code: str | None = None, retry_after: str | None = None) -> None:
        super().__init__(message)
        kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
        self.body = {"error": {"message": message, "type": kind, "param": None, "code": code}}
        self.status, self.headers = status, {"Retry-After": retry_after} if retry_after else {}

    @classmethod
    def of(cls, failed: Decision) -> "Refusal":
        fault = failed.fault
        message = f"The check failed. {fault.message if fault else ''}".strip()
        if fault and fault.retry_after is not None:
            return cls(429, message, "check_failed", str(math.ceil(fault.retry_after) or 1))
        return cls(_STATUS_OF_FAULT.get(fault.kind if fault else "", 502), message, "check_failed")

    @property
    def response(self) -> Response:
        return as_json(self.body, self.status, self.headers)


def as_json(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """In ASCII, since a client's or a model's text may hold half of a surrogate pair."""
    return Response(json.dumps(body), status, headers, "application/json")


def event(body: object) -> str:
    return f"data: {json.dumps(body)}\n\n"


def completion(model: str, message: Data, finish: str, usage: object) -> Data:
    choice = {"index": 0, "message": {"role": "assistant", **message}, "logprobs": None, "finish_reason": finish}
    about = {"id": f"chatcmpl-{uuid4().hex}", "object": "chat.completion", "created": int(time.time()), "model": model}
    return {**about, "choices": [choice], "usage": usage}


def with_usage(usage: Data | None, spent: Usage) -> Data:
    more = {"prompt_tokens": spent.input_tokens, "completion_tokens": spent.output_tokens}
    more["total_tokens"] = sum(more.values())
    return {**(usage or {}), **{name: ((usage or {}).get(name) or 0) + count for name, count in more.items()}}


def chunks_of(whole: Data, *, include_usage: bool) -> Iterator[Data]:
    choice = whole["choices"][0]
    head = {key: whole.get(key) for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    delta = dict(choice["message"])
    if calls := delta.get("tool_calls"):
        delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
    yield {**head, "choices": [{"index": 0, "delta": delta, "logprobs": choice.get("logprobs"), "finish_reason": None}]}
    ending = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield {**head, "choices": [ending], "asktwice": whole.get("asktwice")}
    if include_usage:
        yield {**head, "choices": [], "usage": whole.get("usage")}
