"""The named methods: which checks each runs, and the policy that reads their signals."""

from asktwice.nodes.policies import Method, Threshold, either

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
