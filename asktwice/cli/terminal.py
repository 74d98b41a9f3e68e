"""Printing. What a user or a model wrote is shown as text: never as markup, never as an escape sequence."""

import asyncio
import json
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from asktwice.printable import printable

if TYPE_CHECKING:
    from asktwice.nodes.runnables import Graph

out = Console(highlight=False, markup=False, emoji=False)
err = Console(highlight=False, markup=False, emoji=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def warn(message: str) -> None:
    err.print(plain(message), soft_wrap=True)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def run_graph(graph: "Graph", given: dict[str, Any]) -> dict[str, Any]:
    """Run on an event loop of our own, where Ctrl-C cancels the calls in flight."""
    return asyncio.run(graph.ainvoke(given))
