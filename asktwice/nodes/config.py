"""The models and settings that a graph is built with. They are bound then, so a host's context plays no part."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel

from asktwice.errors import InputError
from asktwice.models.model import Model
from asktwice.models.names import ModelLike, resolve
from asktwice.prompts import Prompt, load_prompts
from asktwice.state.options import Options

RULES = "rules"

# Takes the prompt and one sample; the highest score wins.
Scorer = Callable[[str, str], float | Awaitable[float]]


@dataclass(frozen=True)
class Config:
    """`judge` is None where the rules decide alone."""

    model: Model
    judge: Model | None
    planner: Model
    second_model: Model | None
    scorer: Model | Scorer
    options: Options
    prompts: Mapping[bool, Mapping[str, Prompt]] = field(repr=False)

    @classmethod
    def read(
        cls,
        model: ModelLike | None,
        *,
        judge: ModelLike | None = None,
        planner: ModelLike | None = None,
        second_model: ModelLike | None = None,
        scorer: ModelLike | Scorer | None = None,
        **settings: Any,
    ) -> "Config":
        """Check everything that can be checked without a call, or raise an InputError."""
        options = Options.read(settings)
        main = resolve(model)
        if judge is None:
            judge = main if main.defaults.judges_itself else RULES
        if scorer is None or isinstance(scorer, str | BaseChatModel | Model):
            scorer = main if scorer is None else resolve(scorer)
        elif not callable(scorer):
            raise InputError("A scorer is a model, or a function of the prompt and a sample that returns a number.")
        return cls(
            model=main,
            judge=None if isinstance(judge, str) and judge.lower() == RULES else resolve(judge),
            planner=main if planner is None else resolve(planner),
            second_model=None if second_model is None else resolve(second_model),
            scorer=scorer,
            options=options,
            prompts={compact: load_prompts(compact=compact, replacements=options.prompts) for compact in (False, True)},
        )
