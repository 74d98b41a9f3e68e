"""The regimes: each is a state machine from a question to a trace."""

from importlib import import_module
from typing import Any, Unpack

from langgraph.graph.state import CompiledStateGraph

from asktwice.extend.registry import REGIMES, find
from asktwice.graphs.compiled import as_guest
from asktwice.graphs.regime import compile_regime
from asktwice.models.names import ModelLike
from asktwice.nodes.config import Config, RegimeSettings
from asktwice.state.schemas import RegimeInput, RegimeOutput

__all__ = ["REGIMES", "build_regime"]

# Importing a regime's file registers it. Lists show them in this order.
for _file in ("direct", "few_shot", "assistive", "incremental", "self_ask", "cot", "cot_decomposition", "factored"):
    import_module(f"{__name__}.{_file}")


def build_regime(
    name: str, model: ModelLike | None = None, **settings: Unpack[RegimeSettings]
) -> CompiledStateGraph[Any, Any, RegimeInput, RegimeOutput]:
    """Compile one regime: a graph from `{"question": ...}` to `{"trace": ...}`.

    Its input may also hold `choices`, a `plan` and a `context`. A reasoning regime takes `steps` to go on from, and
    with `conclude` answers from those at once. A failed call is reported in the trace's `error`; bad input raises.
    `settings` are those of `build_gate`.
    """
    return as_guest(compile_regime(find(name, "regime", REGIMES), Config.read(model, **settings)))
