"""What a gate knows of a regime and of a check. `asktwice.extend` makes and registers both."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from langgraph.graph import StateGraph

from asktwice.nodes.asker import Asker
from asktwice.state.records import Signal, Trace

# A node of a regime. It reads `asker.task`, and adds to `asker.trace`.
Action = Callable[[Asker], Awaitable[None]]


def uses(prompts: str = "", settings: str = "") -> frozenset[str]:
    """The prompts and settings, by name, that shape a result. Changing any other one leaves stored results valid."""
    return frozenset([*(f"prompt:{name}" for name in prompts.split()), *settings.split()])


PLANNER = uses("plan reword", "planner")
DEMONSTRATIONS = uses("demonstrations", "demonstrations")


@dataclass(frozen=True)
class Regime:
    """Its nodes run in order, unless `wire` adds the edges. One that `reasons` can start from given steps.

    Only one that `needs_draft` is shown the draft, so that no other route can copy it.
    """

    name: str
    nodes: tuple[Action, ...]
    uses: frozenset[str]
    reasons: bool = True
    needs_draft: bool = False
    wire: Callable[[StateGraph[Any, Any, Any, Any]], None] | None = None

    @property
    def uses_plan(self) -> bool:
        return self.uses >= PLANNER

    @property
    def uses_demonstrations(self) -> bool:
        return self.uses >= DEMONSTRATIONS


@dataclass(frozen=True)
class RegisteredCheck:
    """`route` runs beside Direct. `signal` gets its trace, but never one that failed or declined.

    A check that goes claim by claim has a `writer`, which drafts in Direct's place.
    """

    name: str
    signal: Callable[[Asker, Trace], Awaitable[Signal]]
    route: Regime | None
    uses: frozenset[str]
    writer: Regime | None = None

    @property
    def uses_plan(self) -> bool:
        return self.route is not None and self.route.uses_plan
