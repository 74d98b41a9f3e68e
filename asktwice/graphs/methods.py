"""The named methods: which checks each runs, and the policy that reads their signals."""

from collections.abc import Sequence
from dataclasses import replace

from asktwice.errors import InputError, look_up
from asktwice.graphs.checks import CHECKS
from asktwice.nodes.config import Config
from asktwice.nodes.decision_rules import SECOND_MODEL, Method, Threshold, either
from asktwice.nodes.weights import weighted_doubt

MAJORITY = Threshold(0.5)
PANEL = ("assistive", "incremental", "self-ask", "ays", "ic-idk")

METHODS = {
    method.name: method
    for method in (
        Method("dba-a", ("assistive",)),
        Method("dba-i", ("incremental",)),
        Method("dba-f", ("factored",)),
        Method("ays", ("ays",)),
        Method("ic-idk", ("ic-idk",)),
        Method("self-consistency", ("self-consistency",)),
        Method("ensemble-a", ("assistive", "ays"), either),
        Method("ensemble-i", ("incremental", "ays"), either),
        Method("vote", PANEL, MAJORITY),
        Method("cascade", ("assistive", "ays"), MAJORITY, tiebreak=("incremental",)),
        Method("weighted", PANEL, Threshold(0.5, weighted_doubt)),
    )
}


def choose_method(method: str | Sequence[str] | None, config: Config) -> Method:
    """A named method or a list of checks, with the second model and the threshold that the settings give."""
    if method is None or isinstance(method, str):
        chosen = look_up(METHODS, config.model.defaults.method if method is None else method, "method")
    else:
        checks = tuple(dict.fromkeys(method))
        if not checks:
            raise InputError(f"A method needs at least one check. Choose from: {', '.join(CHECKS)}.")
        for name in checks:
            look_up(CHECKS, name, "check")
        chosen = Method("+".join(checks), checks)
    if config.second_model and SECOND_MODEL not in chosen.checks:
        chosen = replace(chosen, checks=(*chosen.checks, SECOND_MODEL))
    if config.options.threshold is not None:
        graded = chosen.policy if isinstance(chosen.policy, Threshold) else MAJORITY
        chosen = replace(chosen, policy=replace(graded, level=config.options.threshold))
    return chosen
