"""The three made-up models of a dry run, and the count of what each would be paid. Nothing here sends a request."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from math import ceil
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from asktwice.models.cache import Cache
from asktwice.models.model import Model
from asktwice.models.request import Messages, Request
from asktwice.nodes.planner import ATTEMPTS
from asktwice.prompts import load_prompts
from asktwice.prompts.stand_in import stand_in, wordy_stand_in
from asktwice.state.records import Call
from asktwice.store import Store

Manner = Literal["declining", "usual", "wordy"]
# Calls, tokens in, tokens out, and dollars, which are NaN where a price is unknown.
Bill = NDArray[np.float64]

CHARS_PER_TOKEN = 4
# The share of a wordy model's replies that cannot be read, and are asked for again.
ASKED_AGAIN = 0.2

_PROMPTS = load_prompts(compact=False, replacements={})
# How often a made-up call counts. No two made-up answers are alike, while the rules settle many real pairs.
_WEIGHTS: dict[Manner, dict[str, float]] = {
    "declining": {},
    "usual": {"consistency": 0.5, "correctness": 0.5},
    "wordy": {"plan": ATTEMPTS},
}


@dataclass
class Rehearsal:
    """Replies in one manner, behind those that the run already has. A wordy long answer has `sentences`."""

    manner: Manner
    store: Store | None
    sentences: int = 0
    bill: Bill = field(default_factory=lambda: np.zeros(4))
    _calls: dict[str, Call] = field(default_factory=dict)
    _said: dict[Messages, str] = field(default_factory=dict)

    def get_reply(self, key: str) -> Call | None:
        return self._calls.get(key) or (self.store.get_reply(key) if self.store else None)

    def put_reply(self, key: str, request: Request, call: Call) -> None:
        self._calls[key] = call

    def reject_reply(self, key: str) -> None:
        """No later run reads these."""

    def make_up(self, model: Model, key: str, request: Request) -> Call:
        """The reply differs for each request, so that no later call is shared by chance."""
        call = Call(purpose=request.purpose, model=model.name, reply="")
        if again := self._said.get(request.messages[:-2]):  # A complaint about a made-up reply is no real call.
            return call.model_copy(update={"reply": again})
        thing = "thing " + key[:8].translate(str.maketrans("0123456789", "ghijklmnop"))
        prompt = _PROMPTS.get(request.purpose, _PROMPTS["direct"])
        asked = request.messages[prompt.asked_at(request.messages[-1][1])][1]
        weight = _WEIGHTS[self.manner].get(request.purpose, 1)
        if self.manner == "declining":
            call.finish = "refusal"
        elif self.manner == "usual":
            call.reply = stand_in(prompt, asked, thing)
        else:
            call.reply = wordy_stand_in(request.purpose, prompt, asked, thing, self.sentences)
            weight *= 1 + ASKED_AGAIN
        self._said[request.messages] = call.reply
        call.logprobs = [(call.reply, -0.1)] if request.logprobs else []
        used, made = sum(_tokens(text) for _, text in request.messages), _tokens(call.reply)
        self.bill = self.bill + weight * np.array(
            [1, used, made, model.price(used, made, 0) if model.price else np.nan]
        )
        return call


class StandIn(Cache):
    """Takes the place of a model's cache."""

    def __init__(self, rehearsal: Rehearsal, model: Model) -> None:
        super().__init__(rehearsal)
        self._rehearsal, self._model = rehearsal, model

    async def fetch(self, key: str, request: Request, send: Callable[[], Coroutine[Any, Any, Call]]) -> Call:
        async def make_up() -> Call:
            return self._rehearsal.make_up(self._model, key, request)

        return await super().fetch(key, request, make_up)


def _tokens(text: str) -> int:
    return ceil(len(text) / CHARS_PER_TOKEN)
