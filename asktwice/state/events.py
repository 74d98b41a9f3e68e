"""What a log keeps of every turn, whether or not the gate saw it."""

from datetime import UTC, datetime
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from asktwice.state.records import Decision, Status, Usage

Review = Literal["approved", "edited", "rejected"]


class Event(BaseModel):
    """A decision in brief, a turn that went unchecked for a `reason`, or a person's review `about` a decision.

    `action` is the `on_abstain` or `on_error` that applied. An edited review's `draft` is the person's own reply.
    """

    id: str = Field(default_factory=lambda: uuid4().hex)
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))
    seconds: float = 0.0
    status: Status | Literal["unchecked"] | Review = "unchecked"
    reason: str = ""
    question: str = ""
    draft: str | None = None
    action: str | None = None
    about: str | None = None
    usage: Usage = Field(default_factory=Usage)

    @classmethod
    def of(cls, decision: Decision, action: str | None) -> "Event":
        """Without its texts, which the decision holds."""
        return cls(**decision.model_dump(include={"id", "time", "seconds", "status", "usage"}), action=action)
