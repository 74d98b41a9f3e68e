"""Disagreement-based abstention (Madhwal et al., section 4.1): object when another route gives another answer."""

from collections.abc import Callable
from dataclasses import replace

from asktwice.errors import InputError
from asktwice.graphs.checks.check import Check, Finding
from asktwice.graphs.regimes import direct
from asktwice.nodes.asker import Asker
from asktwice.nodes.config import Config
from asktwice.nodes.judges import agree
from asktwice.nodes.reasons import agreement, contrast
from asktwice.nodes.runnables import Graph
from asktwice.state.records import Trace


def disagreement(route: str, build: Callable[[Config], Graph], *, uses_plan: bool = False) -> Check:
    async def read(asker: Asker, draft: str, trace: Trace) -> Finding:
        answer = trace.answer or ""
        verdict = await agree(asker, answer, draft)
        ours = "the draft" if asker.task.draft else "the direct answer"
        if verdict.same:
            return False, agreement(route, ours) + verdict.caveat
        return True, contrast(route, ours, draft, answer) + verdict.caveat

    return Check(route, build, read, needs="plan" if uses_plan else None)


def build_second_model(config: Config) -> Graph:
    if config.second_model is None:
        raise InputError("The second-model check needs a model. Name one with --second-model.")
    return direct.build(replace(config, model=config.second_model))


SECOND_MODEL = disagreement("the second model", build_second_model)
