"""A check is a branch of the gate that yields a trace, and a reading of that trace against the draft."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.runnables import Graph
from asktwice.state.records import Trace

# Whether the check objects, and a clause for the decision's reason.
Finding = tuple[bool, str]


@dataclass(frozen=True)
class Check:
    """`read` gets the draft and a trace that has an answer: a branch that failed or declined never reaches it.

    `needs` says what the branch has to wait for. `route` names it in a reason.
    """

    route: str
    build: Callable[[Config], Graph]
    read: Callable[[Asker, str, Trace], Awaitable[Finding]]
    needs: Literal["plan", "draft"] | None = None
