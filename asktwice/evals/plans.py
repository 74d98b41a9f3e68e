"""Writes a plan for every question of a dataset, as rows that `asktwice run` reads back."""

import asyncio
import csv
import json
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import Any, TextIO

from asktwice.errors import AskTwiceError
from asktwice.evals.datasets import Dataset, Item
from asktwice.evals.export import cell
from asktwice.graphs.planner import build_planner
from asktwice.nodes.setup import Setup
from asktwice.state.records import Trace

IN_FLIGHT = 8


async def write_plans(dataset: Dataset, setup: Setup, out: TextIO, *, as_csv: bool, warn: Callable[[str], None]) -> int:
    """Write each row as soon as it is ready, and return how many got no plan. A plan that a row has is kept."""
    filled = [name for name, value in _OPTIONAL.items() if any(map(value, dataset.items))]
    extra = dict.fromkeys(name for item in dataset.items for name in item.extra)
    columns = list(dict.fromkeys(["id", "question", "plan", *filled, *extra]))
    writer = csv.writer(out)
    if as_csv:
        writer.writerow(map(cell, columns))
    failures = 0
    async for item, trace in _plan_each(dataset, setup):
        ours = {"id": item.id, "question": item.question, "plan": trace.plan.text if trace.plan else None}
        row = {**item.extra, **ours, **{name: _OPTIONAL[name](item) for name in filled}}
        if as_csv:
            writer.writerow(cell(row.get(name)) for name in columns)
        else:
            out.write(json.dumps({name: row.get(name) for name in columns}) + "\n")
        out.flush()
        failures += trace.plan is None
        if remarks := trace.plan.faults if trace.plan else [trace.error or f"the model {trace.notes[-1]}"]:
            warn(f"{item.id}: {' '.join(remarks)}")
    return failures


_OPTIONAL: dict[str, Callable[[Item], Any]] = {
    "choices": lambda item: list(item.choices),
    "answer": lambda item: item.gold[0] if item.gold else None,
    "aliases": lambda item: list(item.gold[1:]),
    "user_view": lambda item: item.user_view,
}


async def _plan_each(dataset: Dataset, setup: Setup) -> AsyncIterator[tuple[Item, Trace]]:
    """In the file's order, with a few questions in flight."""
    planner = build_planner(setup)

    async def plan(item: Item) -> tuple[Item, Trace]:
        output = await planner.ainvoke({"question": item.question, "choices": list(item.choices), "plan": item.plan})
        if setup.planner.fatal:
            raise AskTwiceError(f"Stopped: {setup.planner.fatal}.")
        return item, Trace.model_validate(output["trace"])

    running: deque[asyncio.Task[tuple[Item, Trace]]] = deque()
    try:
        for item in dataset.items:
            running.append(asyncio.create_task(plan(item)))
            if len(running) == IN_FLIGHT:
                yield await running.popleft()
        while running:
            yield await running.popleft()
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
