"""Disagreement-based abstention (Madhwal et al., section 4.1): object when another route gives another answer."""

from collections.abc import Callable
from dataclasses import replace

from asktwice.errors import InputError
from asktwice.graphs.checks.check import Check, Finding
from asktwice.graphs.regimes import direct
from asktwice.nodes.judge import agree
from asktwice.nodes.reasons import agreement, contrast
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Work
from asktwice.state.records import Trace


def disagreement(route: str, build: Callable[[Setup], Graph], *, uses_plan: bool = False) -> Check:
    async def read(work: Work, draft: str, trace: Trace) -> Finding:
        answer = trace.answer or ""
        verdict = await agree(work, answer, draft)
        ours = "the draft" if work.task.draft else "the direct answer"
        if verdict.same:
            return False, agreement(route, ours) + verdict.caveat
        return True, contrast(route, ours, draft, answer) + verdict.caveat

    return Check(route, build, read, needs="plan" if uses_plan else None)


def build_second_model(setup: Setup) -> Graph:
    if setup.second_model is None:
        raise InputError("The second-model check needs a model. Name one with --second-model.")
    return direct.build(replace(setup, model=setup.second_model))


SECOND_MODEL = disagreement("the second model", build_second_model)
