"""The settings that `ask`, `build_gate`, `build_regime` and the grid take as keyword arguments."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from asktwice.errors import InputError, look_up
from asktwice.state.demonstrations import Demonstration, GraderExample, IdkDemonstration, JudgeExample
from asktwice.state.task import describe

M = TypeVar("M", bound=BaseModel)


class Sampling(BaseModel):
    """How a regime decodes. With `best_of` above 1, a scorer picks one of that many samples at every call."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    temperature: float = Field(default=0.0, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    best_of: int = Field(default=1, ge=1, le=32)


GREEDY = Sampling()
PRESETS = {"greedy": GREEDY, "faithfulness": Sampling(temperature=0.8, top_p=0.95, best_of=5)}


class Rates(BaseModel):
    """A caller's own price, in US dollars a million tokens. `cached` input costs as other input by default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)

    def __call__(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
        cached = self.input if self.cached is None else self.cached
        return (
            (input_tokens - cached_tokens) * self.input + cached_tokens * cached + output_tokens * self.output
        ) / 1e6


def _by_model(given: Any) -> Any:
    """Takes the flag's texts too. A URL loses its login and query, as it does in a model's name."""
    if isinstance(given, list) and all(isinstance(each, str) for each in given):
        found = [re.fullmatch(r"(.+)=([^=,]+),([^=,]+)(?:,([^=,]+))?", each.replace("$", "")) for each in given]
        if not all(found):
            raise ValueError("write each as MODEL=INPUT,OUTPUT, in dollars a million tokens, such as openai:NAME=0.5,2")
        given = {each[1]: dict(zip(Rates.model_fields, each.groups()[1:], strict=True)) for each in found if each}
    if not isinstance(given, Mapping):
        return given
    return {re.sub(r"(?<=://)[^/?]*@|\?.*", "", str(name)).strip().rstrip("/"): each for name, each in given.items()}


Prices = Annotated[dict[str, Rates], BeforeValidator(_by_model)]


class Limits(BaseModel):
    """A gate's own limits. They shape no result, so no fingerprint covers them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    deadline: float | None = Field(default=None, gt=0)
    max_cost: float | None = Field(default=None, gt=0)
    cache: bool = False
    concurrency: int | None = Field(default=None, ge=1, le=1_024)

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> "Limits":
        return _read(cls, given)


class Options(BaseModel):
    """`CommonSettings` describes each field. None leaves the choice to the model's defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    reference_date: date | None = None
    timeout: float | None = Field(default=None, gt=0)
    retries: int = Field(default=3, ge=0, le=20)
    max_tokens: int | None = Field(default=None, ge=1)
    reasoning_effort: str | None = Field(default=None, pattern=r"^[a-z]{1,20}$")
    tolerance: float | None = Field(default=None, ge=0, lt=1)
    sampling: Sampling = GREEDY
    samples: int = Field(default=6, ge=1, le=100)
    sample_temperature: float = Field(default=0.7, gt=0, le=2)
    seed: int = 0
    recompose: bool = True
    # Two graph steps a round: 10 rounds stay under the recursion limit of 25 that `abatch` imposes.
    max_rounds: int = Field(default=5, ge=1, le=10)
    max_subquestions: int = Field(default=12, ge=1, le=100)
    max_claims: int | None = Field(default=None, ge=1, le=200)
    threshold: float | None = Field(default=None, gt=0, le=1)
    suggest: bool = False
    doubted: Literal["withhold", "trim", "mark"] = "withhold"
    abstain_message: str = Field(default="I don't know.", min_length=1)
    demonstrations: tuple[Demonstration, ...] | None = Field(default=None, min_length=1)
    idk_demonstrations: tuple[IdkDemonstration, ...] | None = Field(default=None, min_length=1)
    judge_examples: tuple[JudgeExample, ...] | None = Field(default=None, max_length=100)
    grader_examples: tuple[GraderExample, ...] | None = Field(default=None, max_length=100)
    prompts: dict[str, str] = Field(default_factory=dict)
    prices: Prices = Field(default_factory=dict)

    @field_validator("sampling", mode="before")
    @classmethod
    def _expand_preset(cls, value: Any) -> Any:
        return look_up(PRESETS, value, "sampling preset") if isinstance(value, str) else value

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> "Options":
        """Check a caller's settings, or raise an InputError. None stands for the default."""
        options = _read(cls, given)
        if options.sampling.best_of > 1 and options.sampling.temperature == 0:
            raise InputError("Best-of-N sampling needs a temperature above 0; at 0 every sample is the same.")
        return options


def _read(kind: type[M], given: Mapping[str, Any]) -> M:
    for name in given:
        look_up(kind.model_fields, name, "setting")
    try:
        return kind.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(f"A setting cannot be used. {describe(error).rstrip('.')}.") from None
