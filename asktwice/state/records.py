"""What a regime, a check and a gate hand back. Graph state holds these as plain JSON data."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

Status = Literal["answered", "abstained", "error"]


class Call(BaseModel):
    """One reply of a model, as it came. `served_by` is the name that the server gave, which may be another.

    `cached_tokens` is the part of `input_tokens` that the provider had cached.
    """

    purpose: str
    model: str
    served_by: str | None = None
    reply: str
    finish: Literal["stop", "length", "refusal"] = "stop"
    greedy: bool = True
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None


class Usage(BaseModel):
    """What the replies behind a result cost. `cost` is in US dollars, and None where a price is unknown."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0

    @classmethod
    def of(cls, calls: Iterable[Call]) -> "Usage":
        count, read, written = 0, 0, 0
        cost: float | None = 0.0
        # Not through `add`: setting a model's fields is slow, and an import counts every call many times.
        for call in calls:
            count, read, written = count + 1, read + call.input_tokens, written + call.output_tokens
            cost = None if cost is None or call.cost is None else cost + call.cost
        return cls(calls=count, input_tokens=read, output_tokens=written, cost=cost)

    def add(self, call: Call) -> None:
        self.calls += 1
        self.input_tokens += call.input_tokens
        self.output_tokens += call.output_tokens
        self.cost = None if self.cost is None or call.cost is None else self.cost + call.cost


class Record(BaseModel):
    """A result that keeps the replies it rests on."""

    calls: list[Call] = Field(default_factory=list, repr=False)


class Step(BaseModel):
    """A subquestion and its answer. A sentence of a chain of thought is an answer with an empty question."""

    question: str = ""
    answer: str


class PlanRecord(Record):
    """The plan that was followed. `faults` holds the complaints that the planner did not resolve."""

    text: str
    source: Literal["given", "model"]
    faults: list[str] = Field(default_factory=list)


class Trace(Record):
    """A regime's steps and answer. With no answer, either the model `declined` or `error` says what failed."""

    answer: str | None = None
    steps: list[Step] = Field(default_factory=list)
    declined: bool = False
    error: str | None = None
    notes: list[str] = Field(default_factory=list)
    plan: PlanRecord | None = None

    @property
    def stopped(self) -> bool:
        return self.declined or self.error is not None

    @property
    def usage(self) -> Usage:
        return Usage.of([*self.calls, *(self.plan.calls if self.plan else [])])


class Agenda(BaseModel):
    """The factored loop's unanswered subquestions, numbered on from the trace's steps, and the rounds it has had."""

    open: list[str] = Field(default_factory=list)
    rounds: int = 0


class Signal(Record):
    """Whether a check objects to the draft; None where it could not tell. `calls` are the judge's."""

    check: str
    objects: bool | None
    detail: str = ""


class Suggestion(BaseModel):
    """The answer that these routes share against a withheld draft. No check has looked at it."""

    answer: str
    routes: list[str]
    checked: Literal[False] = False


class Decision(BaseModel):
    """What the gate made of one question. Only `answer` and `text` are fit to show to an end user."""

    status: Status
    answer: str | None = None
    text: str
    draft: str | None = None
    reason: str
    doubt: float | None = None
    suggestion: Suggestion | None = None
    signals: list[Signal] = Field(default_factory=list)
    traces: dict[str, Trace] = Field(default_factory=dict)
    plan: PlanRecord | None = None
    usage: Usage = Field(default_factory=Usage)
    question: str
    model: str
    method: str
