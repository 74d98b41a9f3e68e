"""Where a model's pick goes wrong: by dataset, in examples, and the questions that no figure covers."""

from collections.abc import Iterator

import pandas as pd

from asktwice.evals.report import cells
from asktwice.evals.report.blocks import Block, Cases, Cell, Prose, Section, Table, address, count, number, shortened
from asktwice.evals.report.choice import Choice, Compared
from asktwice.evals.report.option import WHOLE, Option
from asktwice.evals.report.tally import Tally
from asktwice.state.records import Decision

EXAMPLES = 3
MAX_CAUSES = 5
_APART = (
    "Only graded questions count as right or wrong. Those with no gold answer or label count in what is answered and "
    "spent. Where the grading failed, the model and the checks worked; where a check failed, there is no decision."
)


def build(run: Compared) -> Section:
    return Section("Mistakes", [block for choice in run.choices for block in _blocks(run, choice)])


def _blocks(run: Compared, choice: Choice) -> Iterator[Block]:
    option, tally, model = choice.focus, choice.focus.tally, choice.model
    alone = len(run.choices) == 1
    whose = f" for {model}" * (not alone)
    if tally.graded:
        yield Prose(
            f"With {option.method}{' at that threshold' * bool(option.basis)}, users would still get "
            f"{count(tally.wrong_given, 'wrong answer')}, and would miss {count(tally.right_lost, 'right one')}.",
            model=model,
        )
        if option.rows["dataset"].nunique() > 1:
            yield Table(f"{option.method} on each dataset{whose}", *_by_dataset(option), cards=True, model=model)
        yield from _examples(run, option)
    ran = [each for each in choice.options if not each.redecided]
    if all(each.own_tally.graded == choice.questions for each in ran):
        return
    lines = [_accounted(each, choice.questions) for each in ran]
    columns = [name for name in lines[0] if name == "Graded" or any(line[name].text != "0" for line in lines)]
    is_minor = len(ran) > 3 and option.own_tally.graded >= WHOLE * choice.questions
    title = f"What became of the {count(choice.questions, 'question')}{whose}"
    table = [[line[name] for name in columns] for line in lines]
    yield Table(title, columns, table, note=_APART, terminal=alone, folded=is_minor, model=model)
    if causes := _causes(run, ran):
        title = f"What failed{whose}"
        yield Table(title, ["Cause", "Questions"], causes, terminal=not tally.n, folded=is_minor, model=model)


def _by_dataset(option: Option) -> tuple[list[str], list[list[str | Cell]]]:
    tallies = {str(name): Tally.of(rows) for name, rows in option.rows.groupby("dataset", sort=False)}
    lines: list[dict[str, str | Cell]] = [
        {
            "Dataset": name,
            **cells.outcomes(option, tally, dataset=name),
            "Wrong with no check": number(tally.wrong / tally.graded if tally.graded else None, ".1%"),
            "Answered": number(tally.coverage, ".0%"),
        }
        for name, tally in sorted(tallies.items(), key=lambda each: -(each[1].error_among_answered or 0))
    ]
    return cells.by_column(lines)


def _examples(run: Compared, option: Option) -> Iterator[Cases]:
    rows = option.rows.sort_values("doubt", kind="stable")
    kinds = (
        ("Wrong answers that it doubted least", cells.MISSED, "answered", 0, rows),
        ("Right answers that it doubted most", cells.LOST, "abstained", 1, rows[::-1]),
    )
    for title, outcome, status, correct, ordered in kinds:
        found = ordered[(ordered["status"] == status) & (ordered["correct"] == correct)]
        if len(found):
            rest = Cell(
                f"See all {len(found):,}" if len(found) > 1 else "See it", link=cells.questions(option, outcome)
            )
            yield Cases(title, list(_cases(run, option, outcome, found.head(EXAMPLES))), rest, model=option.model)


def _cases(
    run: Compared, option: Option, outcome: str, rows: pd.DataFrame
) -> Iterator[tuple[Cell, list[tuple[str, str]]]]:
    for dataset, item_id, draft in zip(rows["dataset"], rows["id"], rows["answer"].fillna(""), strict=True):
        item = run.store.item(dataset, item_id)
        link = cells.questions(option, outcome, question=f"{dataset}/{item_id}")
        facts = [
            ("Draft", shortened(draft, 120) or "none"),
            *(("Gold", shortened(gold, 120)) for gold in item.gold[:1]),
        ]
        yield Cell(shortened(item.question, 200), link=link), facts


def _accounted(option: Option, questions: int) -> dict[str, Cell]:
    tally = option.own_tally

    def linked(size: int, outcome: str) -> Cell:
        return Cell(f"{size:,}", link=cells.questions(option, outcome) * bool(size))

    return {
        "Method": Cell(option.method),
        "Graded": Cell(f"{tally.graded:,}"),
        "No gold answer or label": linked(tally.no_gold, "no gold answer or label"),
        "Grading failed": linked(tally.not_graded, "grading failed"),
        "Check failed": linked(tally.failed, "check failed"),
        "Not run": linked(questions - len(option.rows), "not run"),
    }


def _causes(run: Compared, options: list[Option]) -> list[list[str | Cell]]:
    """The commonest, each with the detail of its first question and a link to it."""
    places: dict[str, set[str]] = {}
    first: dict[str, Cell] = {}
    for option in options:
        for place, cause, detail in _failures(run, option):
            places.setdefault(cause, set()).add(place)
            if cause not in first:
                link = address("questions", model=option.model, method=option.method, question=place)
                more = detail.removeprefix(cause.rstrip(".")).lstrip(" .")
                first[cause] = Cell(shortened(cause, 300), shortened(more, 300), link=link)
    commonest = sorted(places, key=lambda cause: -len(places[cause]))[:MAX_CAUSES]
    return [[first[cause], f"{len(places[cause]):,}"] for cause in commonest]


def _failures(run: Compared, option: Option) -> Iterator[tuple[str, str, str]]:
    rows = option.own_rows[option.own_rows["ran"]]
    rows = rows[(rows["status"] == "error") | (rows["correct"].isna() & rows["has_gold"])].fillna({"grade_error": ""})
    for dataset, name, item_id, status, error in rows[["dataset", "stored", "id", "status", "grade_error"]].to_numpy():
        if status != "error":
            yield f"{dataset}/{item_id}", "The model answered, but the grading failed.", error
            continue
        (result,) = run.store.results("method", model=option.model, dataset=dataset, name=name, item_id=item_id)
        assert isinstance(result.record, Decision)
        yield f"{dataset}/{item_id}", result.record.text, result.record.reason
