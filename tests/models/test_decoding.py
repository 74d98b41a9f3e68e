"""The settings that reach a provider, and the price of what it sends back."""

import asyncio
import hashlib
import json
from dataclasses import replace

import pytest
from google.oauth2.credentials import Credentials
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

from asktwice import ask
from asktwice.errors import CallError
from asktwice.models.cache import key_of
from asktwice.models.names import resolve
from asktwice.models.request import Request
from tests.support import QUESTION, FakeModel, Response, Script, Server
from tests.support.server import completion, generation

REQUEST = Request("direct", (("system", "Be brief."), ("user", "Which city?")))
WATCHED = "temperature top_p topP reasoning_effort reasoning thinkingConfig max_tokens max_completion_tokens seed"


@pytest.fixture
def server():
    with Server() as started:
        yield started


def send(server, model, **settings):
    """The settings of the last request that a call made, and the Call."""
    call = asyncio.run(resolve(model).call(replace(REQUEST, **settings), timeout=30, retries=0))
    sent = {name: value for name, value in server.script.seen[-1].settings.items() if name in WATCHED.split()}
    if thinking := sent.pop("thinkingConfig", None):
        (sent["thinking"],) = thinking.values()
    return sent, call


def refuse(server, message, *names):
    server.script.replies["*"] = lambda seen: Response.error(400, message) if {*names} <= {*seen.settings} else None


def own_openai(server, name="m", **settings):
    return ChatOpenAI(model=name, base_url=server.url, api_key="none", **settings)


@pytest.mark.parametrize(
    ("model", "effort", "expected"),
    [
        ("openai:m", None, {"temperature": 0}),
        ("openai:m", "low", {"temperature": 0, "reasoning_effort": "low"}),
        ("openai:gpt-5.4", "low", {"reasoning_effort": "low"}),
        ("openai:gpt-5.4", "none", {"temperature": 0, "reasoning_effort": "none"}),
        ("openai:openai/gpt-5.4", None, {"reasoning_effort": "medium"}),
        ("openai:gpt-6.2-sol", None, {"reasoning_effort": "medium"}),
        ("openai:google/gemini-3-pro-preview", None, {}),
        ("google:gemini-3-pro-preview", None, {}),
        ("google:gemini-3-pro-preview", "none", {"thinking": "LOW"}),
        ("google:gemini-3.6-flash", "none", {"thinking": "MINIMAL"}),
        ("google:gemini-3.6-flash", "high", {"thinking": "HIGH"}),
        ("google:gemini-2.5-pro", None, {"thinking": "MEDIUM"}),
        ("google:gemini-2.5-flash-lite", "none", {"temperature": 0, "thinking": 0}),
        ("google:gemini-2.5-flash-lite", "medium", {"temperature": 0, "thinking": 8192}),
    ],
)
def test_each_model_gets_the_temperature_and_effort_that_it_takes(server, model, effort, expected):
    sent, call = send(server, server.model(*model.split(":")), reasoning_effort=effort)
    assert (sent, call.greedy) == (expected, "temperature" in expected)


def test_gemini_3_is_sampled_at_the_temperature_asked_for(server):
    assert send(server, server.model("google", "gemini-3-pro-preview"), temperature=0.8)[0] == {"temperature": 0.8}


def test_the_effort_setting_reaches_every_call(server):
    ask(QUESTION, server.model(), reasoning_effort="low")
    assert {seen.settings["reasoning_effort"] for seen in server.script.seen} == {"low"}


def test_the_effort_is_in_a_cache_key_only_when_it_is_set():
    released = hashlib.sha256(json.dumps(["m", [0.0, None, 0, None, []], REQUEST.messages]).encode()).hexdigest()
    keys = [key_of("m", replace(REQUEST, reasoning_effort=effort)) for effort in (None, "none", "low")]
    assert (keys[0], len(set(keys))) == (released, 3)


def test_an_effort_that_a_model_lacks_is_an_error(server):
    refuse(server, "'reasoning_effort' does not support 'lo'. Supported values are: 'low'.", "reasoning_effort")
    for model in (server.model(), server.model("google", "gemini-2.5-flash-lite")):
        with pytest.raises(CallError, match=r"does not take the reasoning effort 'lo' \(.*low"):
            send(server, model, reasoning_effort="lo")


def test_a_model_that_does_not_reason_goes_without_an_effort_and_says_so(server, caplog):
    refuse(server, "Unrecognized request argument supplied: reasoning_effort", "reasoning_effort")
    assert send(server, server.model(), reasoning_effort="low")[0] == {"temperature": 0}
    assert ask(QUESTION, FakeModel(script=Script()), reasoning_effort="low").status == "answered"
    assert caplog.text.count("so it is left out") == 2


@pytest.mark.parametrize("effort", [None, "high"])
@pytest.mark.parametrize(
    ("name", "own", "expected"),
    [
        ("gpt-5.4", {"reasoning_effort": "none"}, {"temperature": 0, "reasoning_effort": "none"}),
        ("gpt-5.4", {"reasoning": {"effort": "none"}}, {"temperature": 0, "reasoning": {"effort": "none"}}),
        ("gpt-5.4", {"extra_body": {"reasoning": {"effort": "low"}}}, {"reasoning": {"effort": "low"}}),
        ("m", dict.fromkeys(["temperature", "top_p"], 0.5) | {"reasoning_effort": "low"}, None),
    ],
)
def test_what_a_caller_set_on_an_openai_model_is_kept(server, name, own, expected, effort):
    chat = own_openai(server, name, use_responses_api=False if "reasoning" not in own else None, **own)
    sent, call = send(server, chat, reasoning_effort=effort)
    assert (sent, call.greedy) == (expected or own, sent.get("temperature") == 0)


def test_an_effort_joins_a_callers_wish_for_a_summary(server):
    chat = own_openai(server, "gpt-5.4", reasoning={"summary": "auto"})
    assert send(server, chat, reasoning_effort="low")[0] == {"reasoning": {"summary": "auto", "effort": "low"}}


def test_samples_are_drawn_even_from_a_callers_greedy_model(server):
    assert send(server, own_openai(server, temperature=0), temperature=0.7)[0] == {"temperature": 0.7}


@pytest.mark.parametrize(
    ("name", "vertex", "own", "expected"),
    [
        ("gemini-2.5-flash", True, {}, {"temperature": 0}),
        ("gemini-2.5-flash", True, {"thinking_budget": 0}, {"temperature": 0, "thinking": 0}),
        ("gemini-3.6-flash", False, {"thinking_budget": 0}, {"thinking": 0}),
        ("gemini-3.6-flash", False, {"thinking_config": {"thinking_level": "low"}}, {"thinking": "LOW"}),
        ("gemini-3-pro-preview", False, {"temperature": 0.3}, {"temperature": 0.3}),
    ],
)
def test_what_a_caller_set_on_a_gemini_model_is_kept(server, monkeypatch, name, vertex, own, expected):
    monkeypatch.setattr("google.auth.default", lambda **_: pytest.fail("Real credentials were sought."))
    login = {"credentials": Credentials("token"), "project": "p", "location": "l"} if vertex else {"api_key": "none"}
    chat = ChatGoogleGenerativeAI(model=name, base_url=server.url, vertexai=vertex, **login, **own)
    assert send(server, chat)[0] == expected


def test_of_two_settings_that_clash_only_one_is_dropped(server):
    refuse(server, "`temperature` and `top_p` cannot both be specified for this model.", "temperature", "top_p")
    model = resolve(server.model())
    assert send(server, model, temperature=0.8, top_p=0.95)[0] == {"temperature": 0.8}
    assert send(server, model)[0] == {"temperature": 0}
    assert send(server, own_openai(server, top_p=0.5))[0]["top_p"] == 0.5


@pytest.mark.parametrize(
    ("refused", "message", "kept"),
    [
        ("nothing", "", ["max_tokens", "max_completion_tokens"]),
        ("max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens'.", ["max_completion_tokens"]),
        ("max_completion_tokens", "Extra inputs are not permitted: max_completion_tokens", ["max_tokens"]),
    ],
)
def test_a_compatible_server_gets_the_token_limit_under_each_name_that_it_takes(server, refused, message, kept):
    refuse(server, message, refused)
    assert send(server, server.model(), max_tokens=50)[0] == {"temperature": 0, **dict.fromkeys(kept, 50)}


def test_a_token_limit_is_never_given_up(server):
    refuse(server, "max_tokens or max_completion_tokens is too large")
    with pytest.raises(CallError, match="too large"):
        send(server, server.model(), max_tokens=50)
    assert [seen.settings["max_completion_tokens"] for seen in server.script.seen] == [50, 50]


def test_a_callers_lower_limit_and_extra_body_are_kept(server):
    sent, _ = send(server, own_openai(server, max_tokens=20, extra_body={"seed": 7}), max_tokens=50)
    assert sent == {"temperature": 0, "seed": 7, "max_tokens": 20, "max_completion_tokens": 20}


@pytest.mark.parametrize("model", ["openai:gpt-5.4", "google:gemini-2.5-flash-lite"])
def test_cached_input_costs_the_cached_price(server, monkeypatch, model):
    for name in ("OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, server.url)
    for name in ("OPENAI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "none")
    full = send(server, model)[1]
    if model.startswith("openai"):
        (reply := completion("Oslo")).body["usage"]["prompt_tokens_details"] = {"cached_tokens": 8}
    else:
        (reply := generation("Oslo")).body["usageMetadata"]["cachedContentTokenCount"] = 8
    server.script.replies["*"] = reply
    cached = send(server, model)[1]
    assert (cached.input_tokens, cached.cached_tokens) == (10, 8)
    assert resolve(model).price(2, 2, 0) < cached.cost < full.cost
