"""A user's own file of questions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from asktwice.errors import InputError
from asktwice.evals.datasets.cells import is_blank, text_of
from asktwice.evals.datasets.columns import Layout, find_layout, plain_name
from asktwice.evals.datasets.formats import read_table
from asktwice.evals.datasets.formats.table import Table
from asktwice.evals.datasets.options import pick_option, read_list, read_options
from asktwice.evals.datasets.records import DerivedIds, Item
from asktwice.state.plan import Plan
from asktwice.state.task import Task

MAX_ROWS = 2_000_000
PROBLEMS_SHOWN = 20


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put a file's name on whatever goes wrong in reading it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: It cannot be read ({error.strerror or error}).") from error


def read_user_file(path: Path, columns: Mapping[str, str], limit: int | None = None) -> list[Item]:
    """The file's first `limit` questions, or one error that names its bad rows."""
    with naming(path):
        table = read_table(path, columns)
        items = _items(table, find_layout(table.columns, columns), limit) if table.columns else []
        if not items:
            raise InputError("It has no questions.")
    return items


def _items(table: Table, layout: Layout, limit: int | None) -> list[Item]:
    items: list[Item] = []
    problems: list[str] = []
    first_use: dict[str, int] = {}
    derived = DerivedIds()
    for number, cells, problem in table.rows:
        if not problem and all(map(is_blank, cells.values())):
            continue
        if len(items) + len(problems) == MAX_ROWS:
            raise InputError(f"It has more than {MAX_ROWS:,} rows. Split the file, or use --limit.")
        try:
            if problem:
                raise InputError(problem)
            item = _item(cells, layout, derived)
            if first_use.setdefault(item.id, number) != number:
                raise InputError(f"The id {item.id[:60]!r} is also that of {table.unit} {first_use[item.id]}.")
            items.append(item)
        except InputError as error:
            problems.append(f"  {table.unit} {number}: {error}")
        if len(items) + len(problems) == limit:
            break
    if problems:
        count = f"{len(problems):,} {table.unit}{'s' if len(problems) > 1 else ''}"
        rest = [f"  and {len(problems) - PROBLEMS_SHOWN:,} more"] if len(problems) > PROBLEMS_SHOWN else []
        raise InputError("\n".join([f"{count} cannot be used.", *problems[:PROBLEMS_SHOWN], *rest]))
    return items


def _item(cells: dict[str, Any], layout: Layout, derived: DerivedIds) -> Item:
    fields = {field: cells.get(column) for field, column in layout.fields.items()}
    options = [text_of(cells.get(column)) for column in layout.options]
    if not is_blank(fields.get("choices")):
        options = read_options(fields["choices"])
    task = Task.read({"question": text_of(fields["question"]), "choices": [option for option in options if option]})
    choices = tuple(task.choices)

    gold = _gold(fields, layout)
    view = text_of(fields.get("user_view"))
    if view and not choices:
        raise InputError("A user_view needs choices, and this question has none.")
    if choices and gold:
        picked = {pick_option(answer, options, "answer") for answer in _gold({"answer": fields.get("answer")}, layout)}
        if len(picked) != 1:
            raise InputError("A multiple-choice question needs exactly one right option.")
        gold = tuple(picked)
    return Item(
        id=text_of(fields.get("id")) or derived.take(task.question, choices),
        question=task.question,
        gold=gold,
        plan=_plan(fields.get("plan")),
        choices=choices,
        user_view=pick_option(view, options, "user_view") if view else None,
        extra={column: cell for column, cell in cells.items() if column not in layout.used},
    )


def _gold(fields: Mapping[str, Any], layout: Layout) -> tuple[str, ...]:
    answer = fields.get("answer")
    if is_blank(answer):
        answers = []
    # Text such as "[1, 2]" is one answer, unless the heading promises several.
    elif isinstance(answer, list) or plain_name(layout.fields["answer"]).endswith("answers"):
        answers = read_list(answer, ("\n", "|"))
    else:
        answers = [text_of(answer)]
    if not is_blank(fields.get("aliases")):
        answers += read_list(fields["aliases"], ("\n", "|", ";"))
    return tuple(dict.fromkeys(filter(None, answers)))


def _plan(value: Any) -> str | None:
    if isinstance(value, list):
        value = "\n".join(f"{number}. {text_of(step)}" for number, step in enumerate(value, 1))
    text = text_of(value)
    if text:
        try:
            Plan.parse(text)
        except InputError as error:
            raise InputError(f"The plan cannot be read. {error}") from error
    return text or None
