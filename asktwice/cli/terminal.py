"""Printing. What a user or a model wrote is shown as text: never as markup, never as an escape sequence."""

import asyncio
import json
import re
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from asktwice.nodes.runnables import Graph

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

out = Console(highlight=False, markup=False, emoji=False)
err = Console(highlight=False, markup=False, emoji=False, stderr=True)


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def warn(message: str) -> None:
    err.print(plain(message), soft_wrap=True)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def run_graph(graph: "Graph", given: dict[str, Any]) -> dict[str, Any]:
    """Run on an event loop of our own, where Ctrl-C cancels the calls in flight."""
    return asyncio.run(graph.ainvoke(given))
