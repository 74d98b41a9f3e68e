"""Keeps keys out of names, replies, error messages and logs."""

import logging
import os
import re
from collections.abc import Iterable
from urllib.parse import unquote, urlencode, urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

# Shorter values are placeholders such as "EMPTY", and hiding them would garble ordinary words.
_SHORTEST_KEY = 8
# These log each request's whole URL.
_REQUEST_LOGGERS = ("httpx", "httpx2")
_hidden_from_logs: frozenset[str] = frozenset()


def public_url(url: str) -> str:
    """A URL without its user, password and query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def find_secrets(chat: BaseChatModel | None, url: str) -> tuple[str, ...]:
    """The keys that a client holds, that its URL carries or that the environment names; the longest first."""
    parts = urlsplit(url)
    found = {value for name, value in os.environ.items() if name.endswith(("_API_KEY", "_TOKEN", "_SECRET"))}
    found |= {value.get_secret_value() for value in (vars(chat) if chat else {}).values() if type(value) is SecretStr}
    query = f"{parts.query}&{urlencode(getattr(chat, 'default_query', None) or {})}"
    found |= {parts.password or parts.username or "", *re.findall(r"(?i)(?:key|token|sig\w*)=([^&]+)", query)}
    found |= {unquote(value) for value in found}
    return tuple(sorted((value for value in found if len(value) >= _SHORTEST_KEY), key=len, reverse=True))


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[hidden]")
    return text


def hide_from_request_logs(secrets: Iterable[str]) -> None:
    global _hidden_from_logs
    _hidden_from_logs = _hidden_from_logs.union(secrets)
    for name in _REQUEST_LOGGERS:
        logging.getLogger(name).addFilter(_redact_record)


def _redact_record(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if (safe := redact(message, _hidden_from_logs)) != message:
        record.msg, record.args = safe, ()
    return True
