"""What differs between providers' chat models. Their own retries are off, so that they do not multiply with ours."""

import os
from urllib.parse import parse_qsl

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from asktwice.errors import InputError, missing_extra

# Our own deadline ends a call. This only keeps an SDK's shorter default from coming first.
_SOCKET_TIMEOUT = 3600.0


def _key(url: str | None, *variables: str) -> SecretStr:
    """A provider's key goes to that provider alone. A URL in a model's name gets ASKTWICE_API_KEY, if that is set."""
    if url:
        return SecretStr(os.environ.get("ASKTWICE_API_KEY", "").strip() or "none")
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            return SecretStr(key)
    raise InputError(
        f"{variables[0]} is not set. Set it, or name a server that needs no key, as in openai:NAME@http://HOST:PORT/v1."
    )


def openai(name: str, url: str | None) -> BaseChatModel:
    key = _key(url, "OPENAI_API_KEY")
    from langchain_openai import ChatOpenAI

    # The SDK appends its paths to the URL as it stands, so a query must be given apart.
    base_url, _, query = (url or os.environ.get("OPENAI_BASE_URL", "")).partition("?")
    return ChatOpenAI(
        model=name,
        api_key=key,
        base_url=base_url or None,
        default_query=dict(parse_qsl(query)) or None,
        timeout=_SOCKET_TIMEOUT,
        max_retries=0,
        # Compatible servers speak Chat Completions. At OpenAI itself, some models have only the Responses API.
        use_responses_api=False if base_url else None,
    )


def google(name: str, url: str | None) -> BaseChatModel:
    key = _key(url, "GOOGLE_API_KEY", "GEMINI_API_KEY")
    import httpx
    from langchain_google_genai import ChatGoogleGenerativeAI

    return ChatGoogleGenerativeAI(
        model=name,
        api_key=key,
        base_url=url or os.environ.get("GOOGLE_GEMINI_BASE_URL") or None,
        vertexai=False,
        timeout=_SOCKET_TIMEOUT,
        max_retries=1,
        # By default this client's pool stops at 100 calls, and past 20 it closes idle connections that it has already
        # promised to a request. A connection for each call has neither fault.
        client_args={"limits": httpx.Limits(max_connections=None, max_keepalive_connections=0)},
    )


PROVIDERS = {"openai": openai, "google": google, "google_genai": google}


def any_other(provider: str, name: str) -> BaseChatModel:
    """Whatever LangChain's `init_chat_model` knows."""
    try:
        from langchain.chat_models import init_chat_model
    except ImportError:
        raise missing_extra("agent", f"The provider {provider!r}, like any but openai, google and local,") from None
    try:
        chat: BaseChatModel = init_chat_model(name, model_provider=provider)
    except Exception as error:
        if "Unsupported" in str(error):
            raise InputError(
                f"Unknown provider {provider!r}. Use openai, google, local, or one that init_chat_model knows."
            ) from None
        raise InputError(f"The model {provider}:{name} cannot be set up: {str(error).splitlines()[0]}") from None
    return chat
