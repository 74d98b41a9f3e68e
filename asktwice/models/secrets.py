"""Keeps keys out of names, replies and error messages."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

# Shorter values are placeholders such as "EMPTY", and hiding them would garble ordinary words.
_SHORTEST_KEY = 8


def public_url(url: str) -> str:
    """A URL without its user, password and query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def find_secrets(chat: BaseChatModel | None, url: str) -> tuple[str, ...]:
    """The keys that a client holds, that its URL carries or that the environment names; the longest first."""
    parts = urlsplit(url)
    found = {value for name, value in os.environ.items() if name.endswith(("_API_KEY", "_TOKEN", "_SECRET"))}
    found |= {value.get_secret_value() for value in (vars(chat) if chat else {}).values() if type(value) is SecretStr}
    found |= {parts.password or parts.username or "", *re.findall(r"(?i)(?:key|token|sig\w*)=([^&]+)", parts.query)}
    found |= {unquote(value) for value in found}
    return tuple(sorted((value for value in found if len(value) >= _SHORTEST_KEY), key=len, reverse=True))


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[hidden]")
    return text
