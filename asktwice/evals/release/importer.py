"""Writes the release into a run's store, as if the grid had produced it."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from asktwice.errors import InputError
from asktwice.evals.datasets.records import Dataset, Item
from asktwice.evals.release import evidence
from asktwice.evals.release.files import Recorded, find_models, read_questions, read_recorded
from asktwice.evals.store import Grade, Label, Result, Writer
from asktwice.graphs.methods import METHODS
from asktwice.nodes.abstain import abstain
from asktwice.state.options import Options
from asktwice.state.records import Decision, PlanRecord, Signal, Trace

SETTINGS = {"source": "release", "version": 1}
_MESSAGE = Options().abstain_message


class Imported(NamedTuple):
    models: list[str]
    datasets: list[str]
    methods: list[str]
    decisions: int


def import_release(folder: str | Path, out: str | Path) -> Imported:
    """Store every model of a clone of the release under every method whose signals were recorded.

    All files are read before anything is written. Importing again replaces what the last import wrote.
    """
    release = Path(folder).expanduser()
    datasets = read_questions(release)
    cells = [
        (dataset, model, read_recorded(release, dataset.name, model))
        for dataset in datasets
        for model in find_models(release, dataset.name)
    ]
    if not cells:
        raise InputError(
            f"There is no release in {release}. Name the top folder of a clone of "
            "github.com/dhruvmadhwal/disagreement-based-abstention, which has data/processed and results/generation."
        )
    decided: list[tuple[Label, int]] = []
    with Writer(out) as store:
        for dataset, model, recorded in cells:
            labels = _labels(model, dataset, recorded)
            store.start(dataset, dict.fromkeys(labels, SETTINGS))
            store.put(result for item in dataset.items for result in _results(model, item, labels, recorded))
            decided += [(label, len(dataset.items)) for label in labels if label.kind == "method"]
    return Imported(
        models=sorted({model for _, model, _ in cells}),
        datasets=sorted({dataset.name for dataset, _, _ in cells}),
        methods=[name for name in METHODS if any(label.name == name for label, _ in decided)],
        decisions=sum(questions for _, questions in decided),
    )


def _labels(model: str, dataset: Dataset, recorded: Recorded) -> list[Label]:
    checks = {*recorded.replies.comparisons, *recorded.replies.baselines}
    methods = [name for name, method in METHODS.items() if checks.issuperset(method.checks)]
    return [
        *(Label(model, dataset.name, "regime", name) for name in recorded.replies.generations),
        *(Label(model, dataset.name, "method", name) for name in methods),
    ]


def _results(model: str, item: Item, labels: list[Label], recorded: Recorded) -> Iterator[Result]:
    traces, signals = evidence.gather(model, item.id, item.question, recorded.replies)
    for label in labels:
        if label.kind == "method":
            decision = _decide(label, item, traces, signals)
            yield Result(label, item.id, decision, _grade(recorded, "direct", item))
        else:
            trace = traces.get(label.name) or Trace(error="The release has no reply to this question.")
            objects = signals[label.name].objects if label.name in signals else None
            consistent = None if objects is None else not objects
            yield Result(label, item.id, trace, _grade(recorded, label.name, item), consistent)


def _decide(label: Label, item: Item, traces: dict[str, Trace], signals: dict[str, Signal]) -> Decision:
    method = METHODS[label.name]
    # Only the routes that the method would have taken count toward its calls.
    used = {name: traces[name] for name in ("direct", *method.needs(signals)) if name in traces}
    planned = not {"assistive", "incremental"}.isdisjoint(used)
    decision = abstain(
        method,
        question=item.question,
        model=label.model,
        draft=traces["direct"].answer if "direct" in traces else None,
        signals=signals,
        traces=used,
        plan=PlanRecord(text=item.plan, source="given") if item.plan and planned else None,
        message=_MESSAGE,
    )
    if decision.draft is None and decision.status == "abstained":
        decision.reason = "The recorded Direct reply holds no answer."
    return decision


def _grade(recorded: Recorded, regime: str, item: Item) -> Grade:
    grade = recorded.grades.get(regime, {}).get(item.id)
    if grade is None or grade.verdict is None:
        return Grade(error="The release has no grade for this answer.")
    return Grade(grade.verdict)
