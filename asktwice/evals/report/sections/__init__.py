"""The sections of a report, in order. A section is one file with a `build(run)`, and one line here: see `risk.py`."""

from collections.abc import Callable

from asktwice.evals.report.blocks import Section
from asktwice.evals.report.choice import Compared
from asktwice.evals.report.sections import (
    claims,
    conditions,
    cost,
    detection,
    drift,
    faithfulness,
    mistakes,
    notices,
    price,
    recommendation,
    regimes,
    reliability,
    risk,
    traffic,
)

# These open the page, under these headings. The others are its evidence, folded unless they state a finding.
FRONT = {
    "notices": "",
    "drift": "",
    "recommendation": "What should I switch on?",
    "traffic": "What did the gate do?",
    "cost": "What will it cost?",
    "mistakes": "Where does it go wrong?",
}

SECTIONS: dict[str, Callable[[Compared], Section]] = {
    "notices": notices.build,
    "drift": drift.build,
    "recommendation": recommendation.build,
    "traffic": traffic.build,
    "cost": cost.build,
    "mistakes": mistakes.build,
    "detection": detection.build,
    "claims": claims.build,
    "price": price.build,
    "regimes": regimes.build,
    "faithfulness": faithfulness.build,
    "risk": risk.build,
    "reliability": reliability.build,
    "conditions": conditions.build,
}
