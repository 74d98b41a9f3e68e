"""Words a decision's reason: one sentence, in which each answer stands once."""

from collections.abc import Sequence

from asktwice.nodes.asker import excerpt
from asktwice.state.records import Signal

_GIVES, _AGREES = " gives ", " agrees with "


def agreement(route: str, ours: str) -> str:
    """The detail of a route that agrees. `ours` says whose the draft is."""
    return f"{route}{_AGREES}{ours}"


def contrast(route: str, ours: str, draft: str, answer: str) -> str:
    """The detail of a route that disagrees."""
    return f"{ours} is {excerpt(draft)} but {route}{_GIVES}{excerpt(answer)}"


def objections(signals: Sequence[Signal], draft: str | None) -> list[str]:
    """The clauses of the checks that object, with the routes that disagree gathered in the first."""
    opening, others = "", []
    routes_by_answer: dict[str, list[str]] = {}
    but = f" is {excerpt(draft or '')} but "
    for detail in (signal.detail for signal in signals if signal.objects):
        ours, found, rest = detail.partition(but)
        if found and _GIVES in rest:
            route, _, answer = rest.partition(_GIVES)
            opening = ours + but
            routes_by_answer.setdefault(answer, []).append(route)
        else:
            others.append(detail)
    rivals = [f"{_subject(routes, 'give')} {answer}" for answer, routes in routes_by_answer.items()]
    return [*([opening + _listed(rivals)] if rivals else []), *dict.fromkeys(others)]


def support(signals: Sequence[Signal]) -> list[str]:
    """The clauses of checks of which none objects, with the routes that agree gathered in the first."""
    routes_by_object: dict[str, list[str]] = {}
    for route, found, ours in (signal.detail.partition(_AGREES) for signal in signals):
        if found:
            routes_by_object.setdefault(ours, []).append(route)
    agreeing = [f"{_subject(routes, 'agree')} with {ours}" for ours, routes in routes_by_object.items()]
    return [*agreeing, *(signal.detail for signal in signals if _AGREES not in signal.detail)]


def sentence(clauses: Sequence[str]) -> str:
    text = "; ".join(clause.rstrip(".") for clause in clauses)
    return f"{text[:1].upper()}{text[1:]}."


def _subject(routes: list[str], verb: str) -> str:
    """As in "the assistive and incremental routes and the second model give"."""
    names = [route.removeprefix("the ").removesuffix(" route") for route in routes if route.endswith(" route")]
    parts = [f"the {_listed(names)} route{'s' * (len(names) > 1)}"] if names else []
    parts += [route for route in routes if not route.endswith(" route")]
    return f"{' and '.join(parts)} {verb}{'s' * (len(routes) == 1)}"


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
