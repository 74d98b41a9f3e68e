"""From what a caller names, or hands over, to a Model. Nothing here opens a connection."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from asktwice.errors import InputError
from asktwice.models.client import Client
from asktwice.models.defaults import EMBEDDED, default_name
from asktwice.models.failures import Failure
from asktwice.models.local import DEFAULT_SOURCE, LocalChatModel
from asktwice.models.model import Model, Send
from asktwice.models.prices import Price, free, list_price
from asktwice.models.providers import PROVIDERS, any_other
from asktwice.models.request import Request
from asktwice.models.secrets import find_secrets, public_url, redact

logger = logging.getLogger(__name__)

ModelLike = str | BaseChatModel | Model

_FORMS = "local, local:REPO_OR_GGUF_FILE, openai:NAME, openai:NAME@URL, google:NAME or PROVIDER:NAME"
_PROVIDER_OF_CLASS = {"ChatOpenAI": "openai", "ChatGoogleGenerativeAI": "google", "ChatAnthropic": "anthropic"}
_URL_VARIABLES = {"openai": "OPENAI_BASE_URL", **dict.fromkeys(("google", "google_genai"), "GOOGLE_GEMINI_BASE_URL")}


def resolve(model: ModelLike | None, *, needs_key: bool = True) -> Model:
    """Unless it `needs_key`, a model that lacks one has its usual name, endpoint and price, but cannot be called."""
    model = default_name() if model is None else model
    if isinstance(model, str):
        model = _named(model.strip(), needs_key)
    elif isinstance(model, LocalChatModel):
        model = _embedded(model)
    elif isinstance(model, BaseChatModel):
        provider = _PROVIDER_OF_CLASS.get(type(model).__name__, type(model).__name__)
        model = _hosted(provider, Client(model))
    elif not isinstance(model, Model):
        raise InputError(f"A model is a name or a LangChain BaseChatModel, not {type(model).__name__}.")
    return model


def spare_default() -> Model:
    """The default model, for a gate that may never call it. Without the `local` extra, only a call fails."""
    try:
        return resolve(None)
    except InputError as error:
        if default_name() != "local":
            raise
        return Model("local", f"local:{DEFAULT_SOURCE}", _refusing("could not be loaded", str(error)), EMBEDDED, free)


def priced(model: Model, prices: Mapping[str, Price]) -> Model:
    """The model at the caller's own price, if there is one."""
    name = next((name for name in _known_as(model) if name in prices), None)
    return model if name is None else replace(model, price=prices[name])


def note_unused(prices: Iterable[str], models: Iterable[Model]) -> None:
    """This is no error, since one table of prices may serve several commands."""
    models = list(models)
    for name in sorted(set(prices).difference(*map(_known_as, models))):
        names = ", ".join(dict.fromkeys(model.name for model in models))
        logger.warning("The price of %r is not used. The models are: %s.", name, names)


def _known_as(model: Model) -> tuple[str, ...]:
    return model.name, model.endpoint.partition("#")[0], model.name.partition("@http")[0]


def _named(spec: str, needs_key: bool) -> Model:
    provider, colon, rest = spec.partition(":")
    provider = provider.lower()
    if provider == "local" and bool(colon) == bool(rest):
        return _embedded(LocalChatModel(source=rest or DEFAULT_SOURCE))
    name, *urls = re.split(r"@(?=\w+://|localhost|\d+\.\d+\.\d|\[)", rest, maxsplit=1)
    url = _checked_url(urls[0]) if urls else None
    if not name or name.endswith("@") or not provider.isidentifier() or "://" in f":{name}":
        shown = re.split(r"[@?]|//", spec)[0]
        raise InputError(f"Unknown model {redact(shown, find_secrets(None, ''))!r}. Name one as {_FORMS}.")
    if provider in PROVIDERS:
        connect = partial(PROVIDERS[provider], name, url)
    elif url:
        raise InputError(f"A URL goes with openai: or google: only. For a compatible server, use openai:{name}@URL.")
    else:
        connect = partial(any_other, provider, name)
    try:
        chat = connect()
    except InputError as error:
        if needs_key or not re.search(r"(?i)api.?key", str(error)):
            raise
        return _keyless(provider, name, str(error))
    return _hosted(provider, Client(chat, connect, strict=provider in PROVIDERS), name, url)


def _refusing(what: str, cause: str) -> Send:
    async def refuse(request: Request, timeout: float) -> Failure:
        return Failure("fatal", what, cause)

    return refuse


def _keyless(provider: str, name: str, cause: str) -> Model:
    logger.warning("The run itself will need a key. %s", cause)
    label, url = f"{provider}:{name}", os.environ.get(_URL_VARIABLES.get(provider, ""))
    endpoint = redact(f"{label}@{public_url(url)}", find_secrets(None, url)) if url else label
    return Model(
        label, endpoint, _refusing("has no key", cause), price=list_price(provider.removesuffix("_genai"), name)
    )


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise InputError("The URL in the model's name cannot be used. Write it like http://localhost:8000/v1.")


def _embedded(chat: LocalChatModel) -> Model:
    name = "local" if chat.source == DEFAULT_SOURCE else f"local:{chat.source}"
    file = Path(chat.source).expanduser()
    endpoint = f"local:{file.resolve()}:{file.stat().st_size}" if file.is_file() else f"local:{chat.source}"
    return Model(name, endpoint, Client(chat, prepare=chat.prepare).attempt, EMBEDDED, free, chat=chat)


def _hosted(provider: str, client: Client, name: str | None = None, named_url: str | None = None) -> Model:
    name, url = name or client.name, client.url
    label = f"{provider}:{name}" if name else provider
    endpoint = redact(f"{label}@{public_url(url)}" if url else label, client.secrets)
    # A server of the caller's own has its own prices.
    price = list_price(provider.removesuffix("_genai"), name) if name and not named_url else None
    return Model(endpoint if named_url else label, endpoint, client.attempt, price=price, chat=client.chat)
