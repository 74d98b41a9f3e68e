"""The cheapest method that keeps the error among answered questions under the user's target."""

import numpy as np

from asktwice.evals.calibration.bound import CONFIDENCE, Split, labels_needed
from asktwice.evals.calibration.calibrate import percent
from asktwice.evals.calibration.sample import DECLINED, Sample
from asktwice.evals.metrics import Figures
from asktwice.evals.report.blocks import Block, Prose, Section, Table, number
from asktwice.evals.report.run import REDECIDED, Run, distinct, where
from asktwice.nodes.decision_rules import AUTO

_NOTE = (
    "Both columns are shares of questions answered, with the threshold re-decided from stored doubt. Observed is the "
    f"best threshold in hindsight, and promises nothing. Tested is what `asktwice calibrate` gives at {CONFIDENCE:.0%} "
    "confidence. That confidence is for one method, so confirm the one that you pick on fresh questions."
)


def build(run: Run) -> Section:
    if (target := run.max_error) is None:
        return Section("Target", [])
    rows = [_measure(run, model, method, sample, target) for (model, method), sample in run.samples.items()]
    models = distinct(rows, "model")
    lacking = "sample is labelled whole" if any(fair.left_out for fair in run.fair.values()) else "answer is graded"
    blocks: list[Block] = [] if rows else [Prose(f"No {lacking}, so no target can be checked.", lead=True)]
    cheapest = []
    for model in models:
        own = where(rows, model=model)
        priced = all(row["cost"] is not None for row in own)
        own.sort(key=lambda row: (row["cost"] if priced else 0, row["calls"], -row["tested"], -row["observed"]))
        best = next((row for basis in ("tested", "observed") for row in own if row[basis]), None)
        basis = best and ("tested" if best["tested"] else "observed")
        cheapest.append({"model": model, "max_error": target, "method": best and best["method"], "basis": basis})
        lines = [
            [_name(row), number(row["calls"], ".1f"), _share(row["observed"]), _share(row["tested"])] for row in own
        ]
        columns, alone = ["Method", "Calls", "Observed", "Tested"], len(models) == 1
        blocks.append(Prose(f"{model}: {_finding(own, best, target)}", lead=True))
        blocks.append(Table(f"What {model} can answer", columns, lines, note=_NOTE, terminal=alone, folded=not alone))
    return Section(f"At most {percent(target)} errors", blocks, {"target": rows, "cheapest": cheapest})


def _measure(run: Run, model: str, method: str, sample: Sample, target: float) -> Figures:
    order = np.argsort(sample.doubt)
    doubt, answered = sample.doubt[order], np.arange(1, len(sample) + 1)
    # A threshold cannot part questions of equal doubt.
    possible = (doubt != np.append(doubt[1:], np.nan)) & (doubt != DECLINED)
    observed = answered[possible & (sample.wrong[order].cumsum() / answered <= target)].max(initial=0)
    split = Split.of(sample, seed=0)
    limit = split.limit(target, CONFIDENCE)
    stored = where(run.abstention, model=model, method=method)
    stored = stored or where(run.abstention, model=model) * (method == AUTO)
    cells = [cell for cell in (*stored, *where(run.redecided_figures, model=model, method=method)) if cell["n"]]
    return {
        "model": model,
        "method": method,
        "redecided": not stored,
        "n": len(sample),
        **{name: _per_question(cells, name) for name in ("calls", "cost")},
        "observed": float(observed / len(sample)),
        "tested": 0.0 if limit is None else split.testing.under(limit)[0] / len(split.testing),
    }


def _per_question(cells: list[Figures], name: str) -> float | None:
    if any(cell[name] is None for cell in cells):
        return None
    return float(np.average([cell[name] for cell in cells], weights=[cell["n"] for cell in cells]))


def _finding(rows: list[Figures], best: Figures | None, target: float) -> str:
    goal = f"at most {percent(target)} errors"
    if best is None:
        return f"no method keeps to {goal} on these questions."
    if not best["tested"]:
        needed = labels_needed(target, CONFIDENCE)
        short = f", which takes at least {needed:,} labels" if best["n"] < needed else ""
        return (
            f"the cheapest method with {goal} on these questions is {_terms(best, 'observed')}. That is hindsight: no "
            f"method passes the test at {CONFIDENCE:.0%} confidence{short}."
        )
    widest = max(rows, key=lambda row: row["tested"])
    more = "" if widest is best else f" The one that answers most is {_terms(widest, 'tested')}."
    return f"the cheapest method that meets {goal} is {_terms(best, 'tested')}.{more}"


def _terms(row: Figures, basis: str) -> str:
    return f"{_name(row)}, answering {row[basis]:.0%} for {row['calls']:.1f} calls a question"


def _name(row: Figures) -> str:
    return f"{row['method']}{REDECIDED * row['redecided']}"


def _share(share: float) -> str:
    return f"{share:.0%}" if share else "none"
