"""The sections of a report, in order. A section is one file with a `build(run)`, and one line here."""

from collections.abc import Callable

from asktwice.evals.report.blocks import Section
from asktwice.evals.report.run import Run
from asktwice.evals.report.sections import (
    claims,
    detection,
    drift,
    faithfulness,
    price,
    regimes,
    reliability,
    risk,
    summary,
    target,
    traffic,
)

SECTIONS: dict[str, Callable[[Run], Section]] = {
    "drift": drift.build,
    "traffic": traffic.build,
    "summary": summary.build,
    "target": target.build,
    "detection": detection.build,
    "claims": claims.build,
    "cost": price.build,
    "regimes": regimes.build,
    "faithfulness": faithfulness.build,
    "risk": risk.build,
    "reliability": reliability.build,
}
