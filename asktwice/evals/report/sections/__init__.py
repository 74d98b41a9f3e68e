"""The sections of a report, in order. A section is one file with a `build(run)`, and one line here."""

from collections.abc import Callable

from asktwice.evals.report.blocks import Section
from asktwice.evals.report.run import Run
from asktwice.evals.report.sections import detection, regimes, risk, summary

SECTIONS: dict[str, Callable[[Run], Section]] = {
    "summary": summary.build,
    "detection": detection.build,
    "regimes": regimes.build,
    "risk": risk.build,
}
