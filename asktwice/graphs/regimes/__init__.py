"""The regimes: each is a state machine from a question to a trace."""

from typing import Any

from asktwice.errors import look_up
from asktwice.graphs.regimes import assistive, cot, cot_decomposition, direct, factored, few_shot, incremental, self_ask
from asktwice.models.names import ModelLike
from asktwice.nodes.config import Config
from asktwice.nodes.runnables import Graph

REGIMES = {
    "direct": direct.REGIME,
    "few-shot": few_shot.REGIME,
    "assistive": assistive.REGIME,
    "incremental": incremental.REGIME,
    "self-ask": self_ask.REGIME,
    "cot": cot.REGIME,
    "cot-decomposition": cot_decomposition.REGIME,
    "factored": factored.REGIME,
}


def build_regime(name: str, model: ModelLike | None = None, **settings: Any) -> Graph:
    """Compile one regime: a graph from `{"question": ...}` to `{"trace": ...}`.

    Its input may also hold `choices` and a `plan`. A reasoning regime takes `steps` to go on from, and with
    `conclude` answers from those at once. A failed call is reported in the trace's `error`; bad input raises.
    `settings` are those of `build_gate`.
    """
    regime = look_up(REGIMES, name, "regime")
    return regime.build(Config.read(model, **settings))
