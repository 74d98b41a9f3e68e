"""What one run, or one decision, may spend, over all its models."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import ceil

from asktwice.errors import CallError
from asktwice.state.records import Usage


@dataclass
class Budget:
    """`max_calls` counts requests, retries included. `paid` is known only from replies, so `max_cost` can be passed
    by the calls that were in flight. `reached` says which limit refused a call.
    """

    max_calls: int | None = None
    max_cost: float | None = None
    paid: Usage = field(default_factory=Usage)
    sent: int = 0
    reached: str | None = None

    def admit(self) -> None:
        """Count a request that is about to be sent, or raise a CallError."""
        if self.is_spent():
            raise CallError(str(self.reached))
        self.sent += 1

    def share(self, ways: int, lent: Iterable["Budget"]) -> "Budget | None":
        """One of so many parts of what is neither spent nor `lent`, or None if nothing is."""
        part, lent = Budget(), list(lent)
        if self.max_calls is not None:
            part.max_calls = ceil((self.max_calls - self.sent - sum(each.max_calls or 0 for each in lent)) / ways)
        if self.max_cost is not None:
            part.max_cost = (self.max_cost - (self.paid.cost or 0) - sum(each.max_cost or 0 for each in lent)) / ways
        is_empty = any(limit is not None and limit <= 0 for limit in (part.max_calls, part.max_cost))
        return None if self.is_spent() or is_empty else part

    def settle(self, part: "Budget") -> None:
        """Count what a share has spent."""
        self.sent += part.sent
        self.paid.calls += part.paid.calls
        self.paid.input_tokens += part.paid.input_tokens
        self.paid.output_tokens += part.paid.output_tokens
        self.paid.cost = None if self.paid.cost is None or part.paid.cost is None else self.paid.cost + part.paid.cost

    def is_spent(self) -> bool:
        if self.max_calls is not None and self.sent >= self.max_calls:
            self.reached = f"it reached its budget of {self.max_calls:,} calls"
        elif self.max_cost is not None and self.paid.cost is None:
            self.reached = "a reply had no token counts, so its cost could not be set against the budget"
        elif self.max_cost is not None and (self.paid.cost or 0) >= self.max_cost:
            self.reached = f"it reached its budget of ${self.max_cost:,g}"
        return self.reached is not None
