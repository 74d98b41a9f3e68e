"""The named methods: which checks each runs, and the policy that reads their signals."""

from collections.abc import Sequence
from dataclasses import replace

from asktwice.errors import InputError, look_up
from asktwice.graphs.checks import CHECKS
from asktwice.nodes.policies import Method, Threshold, either
from asktwice.nodes.setup import Setup

MAJORITY = Threshold(0.5)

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
        Method("vote", ("assistive", "incremental", "self-ask", "ays", "ic-idk"), MAJORITY),
        Method("cascade", ("assistive", "ays"), MAJORITY, tiebreak=("incremental",)),
    )
}


def choose_method(method: str | Sequence[str] | None, setup: Setup) -> Method:
    """A named method or a list of checks, with the second model and the threshold that the settings give."""
    if method is None or isinstance(method, str):
        chosen = look_up(METHODS, setup.model.defaults.method if method is None else method, "method")
    else:
        checks = tuple(dict.fromkeys(method))
        if not checks:
            raise InputError(f"A method needs at least one check. Choose from: {', '.join(CHECKS)}.")
        for name in checks:
            look_up(CHECKS, name, "check")
        chosen = Method("+".join(checks), checks)
    if setup.second_model and "second-model" not in chosen.checks:
        chosen = replace(chosen, checks=(*chosen.checks, "second-model"))
    if setup.options.threshold is not None:
        chosen = replace(chosen, policy=Threshold(setup.options.threshold))
    return chosen
