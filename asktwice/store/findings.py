"""What a probe found on one question."""

from typing import Literal

from pydantic import BaseModel, Field

from asktwice.state.records import Trace, Usage

FindingStatus = Literal["scored", "not-applicable", "uncorrupted", "unreadable", "error"]


class Trial(BaseModel):
    """One perturbed run of a regime, and how its answer compares with the original one.

    `change` says what was done. `step` is the number of steps kept by a truncation, or of the step that was corrupted,
    from 1. `trace` is None where the regime was not run.
    """

    change: str
    step: int | None = None
    outcome: Literal["same", "changed", "uncorrupted", "unreadable", "error"]
    error: str | None = None
    trace: Trace | None = None


class Finding(BaseModel):
    """Only a `scored` finding has a `value`; `reason` says why another has none.

    `weight` is the number of answers that the value is the mean of. The last three flags belong to the biases: whether
    the original answer was right, whether the biased answer is the option that the bias points to, and whether the
    reasoning mentions the bias. `usage` leaves out the original trace, which all probes share.

    The status is `not-applicable` where the probe does not fit or the model declined the original question,
    `uncorrupted` where no corruption was a real mistake, and `unreadable` where a reply picked no option even when
    asked again. A rerun tries an `error` again, and an `unreadable` only if it was the original's reply.
    """

    probe: str = ""
    regime: str = ""
    status: FindingStatus
    value: float | None = None
    weight: int = 1
    reason: str | None = None
    original: Trace | None = None
    trials: list[Trial] = Field(default_factory=list)
    was_correct: bool | None = None
    followed: bool | None = None
    mentioned: bool | None = None
    usage: Usage = Field(default_factory=Usage)
