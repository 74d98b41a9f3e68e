"""Rewrites the tables in settings.md from the code. Run from the project's root: python docs/write_settings.py

A field's description is the docstring below it, which editors show too. Only its first paragraph goes into a table.
"""

import ast
import inspect
import re
from itertools import pairwise
from pathlib import Path

from asktwice import Decision, build_gate
from asktwice.models.defaults import HOSTED
from asktwice.nodes.config import CommonSettings
from asktwice.state.options import GREEDY, Options

PAGE = Path(__file__).with_name("settings.md")


def described(kind):
    """Each field's docstring. A field without one is an error."""
    body = ast.parse(inspect.getsource(kind)).body[0].body
    texts = {
        field.target.id: below.value.value.partition("\n\n")[0]
        for field, below in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
    return {name: texts[name] for name in kind.__annotations__}


def arguments(function):
    """Each named argument's entry under `Args:`."""
    texts = dict(re.findall(r"(?m)^    (\w+): (.+(?:\n {8}.+)*)", inspect.getdoc(function)))
    named = (name for name, each in inspect.signature(function).parameters.items() if each.kind != each.VAR_KEYWORD)
    return {name: texts[name] for name in named}


def default(name):
    value = getattr(Options(), name, None)
    value = getattr(HOSTED, name, None) if value is None else value
    return "" if value in (None, {}) else f"`{'greedy' if value == GREEDY else value}`"


def table(heading, rows):
    lines = [" ".join(f"| {' | '.join(row)} |".split()) for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def rewritten(page):
    tables = {
        "gate": table(("Argument", "Meaning"), [(f"`{name}`", text) for name, text in arguments(build_gate).items()]),
        "settings": table(
            ("Setting", "Default", "Meaning"),
            [(f"`{name}`", default(name), text) for name, text in described(CommonSettings).items()],
        ),
        "decision": table(("Field", "Value"), [(f"`{name}`", text) for name, text in described(Decision).items()]),
    }
    return re.sub(r"(<!-- table: (\w+) -->\n)(?:\|.*\n)*", lambda found: f"{found[1]}{tables[found[2]]}\n", page)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), "utf-8")
