"""A user's own file of questions."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from asktwice.errors import InputError
from asktwice.evals.datasets.cells import dig, is_blank, text_of
from asktwice.evals.datasets.columns import Layout, find_layout, listing
from asktwice.evals.datasets.formats import read_table
from asktwice.evals.datasets.formats.table import Table
from asktwice.evals.datasets.gold import read_answers
from asktwice.evals.datasets.options import pick_option, read_list, read_options
from asktwice.plans import Plan
from asktwice.state.items import DerivedIds, Item
from asktwice.state.task import Task

logger = logging.getLogger(__name__)

PROBLEMS_SHOWN = 20


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put a file's name on whatever goes wrong in reading it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: It cannot be read as text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path}: It cannot be read ({error.strerror or error}).") from error


def read_user_file(
    path: Path, columns: Mapping[str, str], limit: int | None = None, answer_index: str | None = None
) -> list[Item]:
    """The file's first `limit` questions, or one error that names its bad rows."""
    with naming(path):
        table = read_table(path, columns, limit)
        if not table.columns:
            raise InputError("It has no questions.")
        layout = find_layout(table.columns, columns)
        items = _items(table, layout, limit, answer_index)
    if columns.get("answer") != "" and (doubt := _doubt_about_gold(items, table, layout)):
        logger.warning("%s: %s Name the gold column with --column answer=NAME (the setting columns).", path, doubt)
    return items


def _doubt_about_gold(items: list[Item], table: Table, layout: Layout) -> str:
    gold, others = layout.fields.get("answer"), " and ".join(map(repr, layout.passed_over))
    if any(item.gold for item in items):
        return f"The gold answers are taken from {gold!r}, not {others}, which is kept as your own." if others else ""
    if all(item.user_view for item in items):
        return ""  # Opinions have no right answer.
    cause = f"The gold column {gold!r} is empty" if gold else "No column is recognised as the gold answer"
    aside = f" {others} is taken for a model's answer, and kept as your own column." if others and not gold else ""
    return f"{cause}, so nothing will be graded. {listing(table.columns)}{aside}"


def _items(table: Table, layout: Layout, limit: int | None, answer_index: str | None) -> list[Item]:
    items: list[Item] = []
    problems: list[str] = []
    first_use: dict[str, int] = {}
    derived = DerivedIds()
    unreached = set(layout.paths)
    for number, cells, problem in table.rows:
        if not problem and all(map(is_blank, cells.values())):
            continue
        try:
            if problem:
                raise InputError(problem)
            fields = {
                name: dig(cells.get(column), layout.paths.get(name, ())) for name, column in layout.fields.items()
            }
            unreached = {name for name in unreached if fields[name] is None}
            item = _item(fields, cells, layout, derived, answer_index)
            if first_use.setdefault(item.id, number) != number:
                raise InputError(f"The id {item.id[:60]!r} is also that of {table.unit} {first_use[item.id]}.")
            items.append(item)
        except InputError as error:
            problems.append(f"  {table.unit} {number}: {error}")
        if len(items) + len(problems) == limit:
            break
    if unreached and (items or "question" in unreached):
        field = min(unreached)
        raise InputError(f"No cell of the column {layout.fields[field]!r} has {'.'.join(layout.paths[field])!r}.")
    if problems:
        count = f"{len(problems):,} {table.unit}{'s' if len(problems) > 1 else ''}"
        rest = [f"  and {len(problems) - PROBLEMS_SHOWN:,} more"] if len(problems) > PROBLEMS_SHOWN else []
        raise InputError("\n".join([f"{count} cannot be used.", *problems[:PROBLEMS_SHOWN], *rest]))
    if not items:
        raise InputError("It has no questions.")
    return items


def _item(
    fields: dict[str, Any], cells: dict[str, Any], layout: Layout, derived: DerivedIds, answer_index: str | None
) -> Item:
    options = [text_of(cells.get(column)) for column in layout.options]
    if not is_blank(fields.get("choices")):
        options = read_options(fields["choices"])
    task = Task.read({"question": text_of(fields["question"]), "choices": [option for option in options if option]})
    choices = tuple(task.choices)

    answer = fields.get("answer")
    heading = ".".join([layout.fields.get("answer", ""), *layout.paths.get("answer", ())])
    # An option may itself look like a list.
    answers = [answer] if answer in choices else read_answers(answer, heading)
    aliases = [] if is_blank(fields.get("aliases")) else read_list(fields["aliases"], ("\n", "|", ";"))
    gold = tuple(dict.fromkeys(filter(None, answers + aliases)))
    view = text_of(fields.get("user_view"))
    if view and not choices:
        raise InputError("A user_view needs choices, and this question has none.")
    if choices and gold:
        picked = {pick_option(each, options, "answer", answer_index) for each in answers if each}
        if len(picked) != 1:
            raise InputError("A multiple-choice question needs exactly one right option.")
        gold = tuple(picked)
    return Item(
        id=text_of(fields.get("id")) or derived.take(task.question, choices),
        question=task.question,
        gold=gold,
        plan=_plan(fields.get("plan")),
        choices=choices,
        user_view=pick_option(view, options, "user_view", answer_index) if view else None,
        extra={column: cell for column, cell in cells.items() if column not in layout.used},
    )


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
