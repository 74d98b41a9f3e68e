"""What one run, or one decision, may spend, over all its models."""

from dataclasses import dataclass, field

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

    def is_spent(self) -> bool:
        if self.max_calls is not None and self.sent >= self.max_calls:
            self.reached = f"it reached its budget of {self.max_calls:,} calls"
        elif self.max_cost is not None and self.paid.cost is None:
            self.reached = "a reply had no token counts, so its cost could not be set against the budget"
        elif self.max_cost is not None and (self.paid.cost or 0) >= self.max_cost:
            self.reached = f"it reached its budget of ${self.max_cost:,g}"
        return self.reached is not None
