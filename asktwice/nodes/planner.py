"""Writes a plan for a question that came without one, checks it, and asks again with the complaint."""

from asktwice.models.failures import CallError
from asktwice.models.request import Request
from asktwice.nodes.plan_faults import fatal_faults, likely_faults, repeats
from asktwice.nodes.progress import announce
from asktwice.nodes.replies import Unreadable, read_line
from asktwice.nodes.replies.statements import without_opener
from asktwice.nodes.work import Declined, Work, excerpt, follow_up, refuses
from asktwice.state.answers import declines
from asktwice.state.options import GREEDY
from asktwice.state.plan import Plan, PlanError, PlanStep
from asktwice.state.records import PlanRecord

ATTEMPTS = 3


async def plan(work: Work) -> None:
    """Put the given plan in the trace, or else one that the planner writes."""
    if work.task.plan is not None:
        work.trace.plan = PlanRecord(text=work.task.plan.strip(), source="given")
    elif not work.task.conclude:
        announce("planning")
        written, faults = await _write(work)
        work.trace.plan = PlanRecord(text=written.text, source="model", faults=faults, calls=work.trace.calls)
        work.trace.calls = []


def plan_of(work: Work) -> Plan:
    assert work.trace.plan, "the plan node comes first"
    return Plan.parse(work.trace.plan.text)


async def reword(work: Work) -> str:
    """The question in other words: the second route of a question that cannot be split."""

    def read(reply: str) -> str:
        reworded = read_line(reply, "question").strip('"“”')
        if repeats(reworded, work.task.question) or declines(reworded):
            raise Unreadable("That is not a new wording. Ask the same thing with other words, in another order.")
        return reworded

    values = {"question": work.task.question}
    return await work.ask("reword", read, model=work.setup.planner, sampling=GREEDY, values=values)


async def _write(work: Work) -> tuple[Plan, list[str]]:
    """The first plan with no faults, or else the one with the fewest, and those faults."""
    planner, question, choices = work.setup.planner, work.task.question, work.task.choices
    request = work.request("plan", planner)
    tried: dict[Request, str] = {}
    usable: list[tuple[Plan, list[str]]] = []
    will_not_split = False
    for _ in range(ATTEMPTS):
        reply = await work.send(request, planner)
        stuck = reply in tried.values()
        tried[request] = reply
        try:
            written = Plan.parse(without_opener(reply))
        except PlanError as error:
            if refuses(reply):
                raise Declined(excerpt(reply)) from None
            faults = [str(error)]
        else:
            faults = list(fatal_faults(written, question, choices))
            will_not_split |= any(repeats(step.question, question) for step in written.steps)
            if not faults:
                faults = list(likely_faults(written, question, choices))
                usable.append((written, faults))
        if not faults or stuck:
            break
        request = follow_up(request, reply, f"{' '.join(faults)} Write the plan again for: {work.task.posed}")
    if usable:
        return min(usable, key=lambda candidate: len(candidate[1]))
    if will_not_split:
        # Braces would be read as a reference to another step.
        reworded = (await reword(work)).replace("{", "(").replace("}", ")")
        written = Plan(steps=(PlanStep(name="answer_1", question=reworded),))
        return written, list(likely_faults(written, question, choices))
    for request in tried:
        planner.reject(request)
    raise CallError(f"the model {planner.name} wrote no usable plan ({faults[0].rstrip('.')}); give one with --plan")
