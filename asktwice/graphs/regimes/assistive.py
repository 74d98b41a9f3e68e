"""Assistive: one call sees the whole plan and answers every step as JSON (Madhwal et al., section 2)."""

import json

from asktwice.graphs.regime import Regime, RegimeGraph
from asktwice.nodes.answer import recompose, settle
from asktwice.nodes.planner import plan, plan_of
from asktwice.nodes.replies import read_json_answers
from asktwice.nodes.runnables import Graph
from asktwice.nodes.setup import Setup
from asktwice.nodes.work import Work
from asktwice.state.records import Step


async def answer_plan(work: Work) -> None:
    """The last step's answer is the answer. Only options, or an order to conclude, leave work for `recompose`."""
    if work.task.conclude:
        return
    given, steps = work.trace.steps, (whole := plan_of(work)).steps
    answers = {step.name: pair.answer for step, pair in zip(steps, given, strict=False)}
    if left := steps[len(given) :]:
        known = f"\nAlready answered: {json.dumps(answers, ensure_ascii=False)}" if answers else ""
        names = [step.name for step in left]
        found = await work.ask(
            "assistive", lambda reply: read_json_answers(reply, names), values={"plan": whole.text + known}
        )
        for step in left:
            answers[step.name] = step.normalise(found[step.name]) or "Unknown"
            given.append(Step(question=whole.fill_whole(step, answers), answer=answers[step.name]))
    if not work.task.choices:
        await settle(work, given[-1].answer)


def build(setup: Setup) -> Graph:
    return RegimeGraph("assistive", setup).chain(plan, answer_plan, recompose).finish()


REGIME = Regime(build, uses_plan=True)
