"""The checks: each looks at the draft and objects, does not, or cannot tell."""

from asktwice.graphs.checks import ays, ic_idk, self_consistency
from asktwice.graphs.checks.disagreement import SECOND_MODEL, disagreement
from asktwice.graphs.regimes import REGIMES

CHECKS = {
    **{
        name: disagreement(f"the {name} route", regime.build, uses_plan=regime.uses_plan)
        for name, regime in REGIMES.items()
        if name != "direct"
    },
    "ays": ays.CHECK,
    "ic-idk": ic_idk.CHECK,
    "self-consistency": self_consistency.CHECK,
    "second-model": SECOND_MODEL,
}
