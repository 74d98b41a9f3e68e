"""Reads what a provider's client raised: the cause in plain words, and whether another attempt can help."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from langchain_core import exceptions as lc

from asktwice.errors import AskTwiceError

Kind = Literal["fatal", "rejected", "throttled", "timeout", "unreached", "passing", "adjusted"]

_SPENT_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|credit balance|PerDay|limit: 0\b")
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)")


class CallError(AskTwiceError):
    """A model gave no usable reply."""


@dataclass(frozen=True)
class Failure:
    """`fatal` will fail every call; `rejected` fails this request however often it is sent.

    After `adjusted`, the client leaves out the setting that the server refused.
    """

    kind: Kind
    cause: str
    said: str = ""
    retry_after: float | None = None


def diagnose(error: Exception) -> Failure:
    said = _provider_message(error)
    status = _status(error)
    whole = f"{error} {getattr(error, 'code', '')}"  # OpenAI names a spent quota in the code, not the message.
    if isinstance(error, AskTwiceError):
        return Failure("rejected", "could not answer", said)
    if status == 402 or (status in (400, 403, 429) and _SPENT_QUOTA.search(whole)):
        return Failure("fatal", "has no quota left; check the account's billing", said)
    if status == 401 or isinstance(error, lc.ModelAuthenticationError) or _BAD_KEY.search(whole):
        return Failure("fatal", "did not accept the key", said)
    if status == 403 or isinstance(error, lc.ModelPermissionDeniedError):
        return Failure("fatal", "is not open to this key", said)
    if status == 404 or isinstance(error, lc.ModelNotFoundError):
        return Failure("fatal", "was not found; check the model's name and the URL", said)
    if status == 429 or isinstance(error, lc.ModelRateLimitError):
        return Failure("throttled", "is rate limited (HTTP 429)", said, _retry_after(error))
    names = " ".join(type(link).__name__ for link in _chain(error))
    if status is None and "Timeout" in names:
        return Failure("timeout", "did not reply in time; raise the timeout if it is only slow")
    if status is None and re.search(r"ConnectError|ConnectionRefused|Connector\w*Error", names):
        return Failure("unreached", "could not be reached; check that the server is running and the URL is right")
    if status is not None:
        kind: Kind = "passing" if status >= 500 or status in (408, 409) else "rejected"
        return Failure(kind, f"failed with HTTP {status}", said, _retry_after(error))
    if isinstance(error, lc.ModelError) and not error.is_retryable:
        return Failure("rejected", "refused the request", said)
    if isinstance(error, IndexError):
        return Failure("passing", "sent a reply with no choices in it")
    return Failure("passing", f"failed with {type(error).__name__}", said)


def _chain(error: BaseException) -> Iterator[BaseException]:
    link: BaseException | None = error
    for _ in range(8):
        if link is not None:
            yield link
            link = link.__cause__


def _status(error: Exception) -> int | None:
    codes = (getattr(link, name, None) for link in _chain(error) for name in ("status_code", "code"))
    return next((code for code in codes if isinstance(code, int) and 400 <= code < 600), None)


def _provider_message(error: Exception) -> str:
    """The server's own sentence, where the client kept it apart from the rest of the body."""
    for link in reversed(list(_chain(error))):
        body = getattr(link, "body", None) or getattr(link, "details", None) or next(iter(link.args), None)
        body = body.get("error", body) if isinstance(body, dict) else None
        if isinstance(body, dict) and isinstance(body.get("message"), str):
            return str(body["message"])
    return str(error)


def _retry_after(error: Exception) -> float | None:
    """The wait in seconds that a Retry-After header, or Gemini's `retryDelay`, asks for."""
    headers = (getattr(getattr(link, "response", None), "headers", {}) for link in _chain(error))
    asked = [*(each.get("retry-after") for each in headers), *re.findall(r"retryDelay\W+([\d.]+)s", str(error))]
    for value in filter(None, asked):
        try:
            seconds = float(value)
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0)
    return None
