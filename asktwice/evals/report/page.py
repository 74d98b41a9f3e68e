"""The report as one HTML page that needs no network."""

import base64
import hashlib
import re
from collections.abc import Mapping
from importlib.resources import files
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from asktwice.evals.report.blocks import Prose, Section, Table
from asktwice.evals.report.plots import lay_out
from asktwice.evals.report.sections import FRONT

_STYLES = ("page.css", "blocks.css", "questions.css", "print.css")
_SCRIPTS = ("address.js", "question.js", "browser.js")


def render_page(name: str, scope: str, sections: Mapping[str, Section], questions: dict[str, Any]) -> str:
    loader = PackageLoader("asktwice.evals.report", "assets")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["around"] = _around
    environment.globals |= {"lay_out": lay_out, "shared": _shared, "lines": questions["lines"]}
    shown = {key: section for key, section in sections.items() if section.blocks}
    evidence = {key: section for key, section in shown.items() if key not in FRONT}
    script = _joined(_SCRIPTS)
    return environment.get_template("page.html").render(
        name=name,
        scope=scope,
        front=[(key, heading, shown[key]) for key, heading in FRONT.items() if key in shown],
        evidence=evidence,
        # With no method in the run, the evidence is what its reader came for.
        is_last="recommendation" in shown,
        unfolded=[key for key, section in evidence.items() if "recommendation" not in shown or _finds(section)],
        questions=questions,
        style=_joined(_STYLES),
        script=script,
        # The page's security policy lets this one script run and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _finds(section: Section) -> bool:
    return any(isinstance(block, Prose) and block.lead for block in section.blocks)


def _shared(table: Table) -> int:
    """How many of a row's first names are shared by enough rows to head a group of them."""
    names = [[cell.text for cell in row] for row in table.cells]
    depths = range(1, table.labels) if table.labels < len(table.columns) else ()
    return max((at for at in depths if 2 * len(list(groupby(row[:at] for row in names))) <= len(names)), default=0)


def _around(text: str, name: str) -> list[str]:
    """The text between the places where a name stands as a word."""
    return re.split(rf"(?<![\w+@-]){re.escape(name)}(?![\w+@-])", text) if name else [text]


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join((files("asktwice.evals.report") / "assets" / name).read_text(encoding="utf-8") for name in names)
