"""Which decoding settings go with a request, and in the form that this chat model takes."""

import logging
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from asktwice.errors import InputError
from asktwice.models import quirks
from asktwice.models.request import Request

logger = logging.getLogger(__name__)

# The effort of a model that has no temperature, as in the first paper.
DEFAULT_EFFORT = "medium"
# What a server may refuse, in the order of giving them up, and how its complaint names each.
_OPTIONAL = {
    "logprobs": r"log.?prob",
    "top_p": r"top.?p\b",
    "temperature": "temperature",
    "effort": r"reasoning|thinking",
    "max_tokens": r"\bmax_tokens",
    "max_completion_tokens": "max_completion_tokens",
}


@dataclass
class Settings:
    """`fields` are set on a copy of the chat model, and `extra` goes with the call.

    `optional` holds what the request could do without, under the names of `_OPTIONAL`.
    """

    fields: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    optional: dict[str, Any] = field(default_factory=dict)


class Decoding:
    """What the caller set on a `borrowed` chat model is kept. What a server refuses is remembered, and left out."""

    def __init__(self, chat: BaseChatModel, name: str, url: str, *, borrowed: bool) -> None:
        self._chat, self._name, self._borrowed = chat, name, borrowed
        self._fields = type(chat).model_fields
        self._gemini = "thinking_budget" in self._fields
        vertex = getattr(getattr(chat, "client", None), "vertexai", False)
        self._family = quirks.family_of(name, gemini_api=self._gemini and not vertex)
        elsewhere = urlsplit(url).hostname not in (None, "api.openai.com")
        self._compatible = elsewhere and "extra_body" in self._fields and not getattr(chat, "use_responses_api", None)
        self._refused: set[str] = set()

    def settings(self, request: Request) -> Settings:
        """Raises an InputError for an effort that has no form for this model."""
        made, settings = self._made(), Settings()
        chosen = next((made[name] for name in quirks.REASONING if _is_effort(made.get(name))), None)
        effort = request.reasoning_effort if chosen is None else chosen
        off = "none" in (effort, isinstance(effort, dict) and effort.get("effort"))
        fixed = self._family.temperature == "never" or (self._family.temperature == "without reasoning" and not off)
        self._sample(request, made, settings, fixed=fixed)
        if effort is None and (fixed or "temperature" in self._refused) and "reasoning_effort" in self._fields:
            effort = DEFAULT_EFFORT
        if chosen is None and effort and "effort" not in self._refused:
            self._reason(effort, made, settings)
        if request.max_tokens:
            self._limit(request.max_tokens, made, settings)
        if request.logprobs and "logprobs" in self._fields and not fixed and "logprobs" not in self._refused:
            settings.fields["logprobs"] = settings.optional["logprobs"] = True
        if request.stop:
            own = made.get("stop") or []
            settings.extra["stop"] = [*([own] if isinstance(own, str) else own), *request.stop]
        return settings

    def give_up_one(self, request: Request, sent: Settings, complaint: str) -> bool:
        """Leave out from here on a setting that a server's complaint names. True if there was one.

        A complaint about two is met by giving up one, and ours goes before the caller's.
        """
        named = [
            name for name, words in _OPTIONAL.items() if name in sent.optional and re.search(words, complaint, re.I)
        ]
        if not named:
            return False
        made = self._made()
        name = min(named, key=lambda name: name in made and not name.startswith("max_"))
        asked = request.reasoning_effort if name == "effort" else None
        if asked and re.search(rf"(?i)\b{asked}\b|values|one of|input should be", complaint):
            raise InputError(complaint)  # The model has efforts, and this is not one of them.
        if name not in self._refused and (asked or name in made):
            logger.warning("The model %s refused the setting %s, so it is left out.", self._name, name)
        self._refused.add(name)
        return True

    def _made(self) -> dict[str, Any]:
        """The caller's own settings. They are read for each request, since the caller may change the object."""
        if not self._borrowed:
            return {}
        made = {name: getattr(self._chat, name, None) for name in self._chat.model_fields_set}
        made |= (made.get("model_kwargs") or {}) | dict(made.get("extra_body") or {})
        return {name: value for name, value in made.items() if value is not None}

    def _sample(self, request: Request, made: dict[str, Any], settings: Settings, *, fixed: bool) -> None:
        """A request for samples brings its own values, since equal samples would pass for agreement."""
        wanted: dict[str, float | None] = {"temperature": request.temperature}
        if not request.temperature and self._family.temperature == "above zero":
            wanted["temperature"] = None
        if request.top_p is not None or "top_p" in made:
            wanted["top_p"] = request.top_p
        for name, ours in wanted.items():
            value = ours if request.temperature and ours is not None else made.get(name, ours)
            if fixed or name in self._refused:
                value = None
            if name in self._fields:
                settings.fields[name] = value
            elif value is not None and request.temperature:
                # A model with no such fields has no settings to restore, so it hears of them only when we sample.
                settings.extra[name] = value
            if value is not None:
                settings.optional[name] = value

    def _reason(self, effort: str, made: dict[str, Any], settings: Settings) -> None:
        settings.optional["effort"] = effort
        if self._gemini and (budgets := self._family.budgets):
            if effort not in budgets:
                raise InputError(f"it takes {', '.join(budgets)}")
            settings.fields["thinking_budget"] = budgets[effort]
        elif self._gemini and effort == "none":
            # These models cannot stop thinking.
            levels: Any = (self._chat.profile or {}).get("reasoning_effort_levels")
            settings.fields["reasoning_effort"] = levels[0] if levels else "low"
        elif isinstance(made.get("reasoning"), dict) and "reasoning" in self._chat.model_fields_set:
            settings.extra["reasoning"] = made["reasoning"] | {"effort": effort}
        elif "reasoning_effort" in self._fields:
            settings.fields["reasoning_effort"] = effort
        elif "num_predict" in self._fields:
            settings.fields["reasoning"] = effort != "none" and effort
        else:
            logger.warning("The model %s has no setting for reasoning effort, so it is left out.", self._name)
            self._refused.add("effort")

    def _limit(self, tokens: int, made: dict[str, Any], settings: Settings) -> None:
        """The lower of two limits keeps both."""
        name = next((name for name in quirks.TOKEN_LIMITS if name in self._fields), None)
        if name is None:
            return
        tokens = min(tokens, own) if (own := made.get(name, 0)) > 0 else tokens
        forms = {"max_tokens", "max_completion_tokens"} - self._refused or {"max_tokens"}
        settings.fields[name] = tokens if "max_completion_tokens" in forms else None
        if self._compatible and "max_tokens" in forms:
            settings.extra["extra_body"] = {**made.get("extra_body", {}), "max_tokens": tokens}
            if len(forms) > 1:
                settings.optional |= dict.fromkeys(forms, tokens)


def _is_effort(value: object) -> bool:
    """Asking to see the reasoning is no choice of how long it goes on."""
    shown = {"summary", "include_thoughts", "exclude"}
    return bool(value.keys() - shown) if isinstance(value, dict) else value is not None
