"""The report as one HTML page that needs no network."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from asktwice.evals.report.blocks import Pair, Prose, Section, Table
from asktwice.evals.report.plots import draw, legend


def render_page(name: str, scope: str, sections: Mapping[str, Section], questions: dict[str, Any]) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.tests["prose"] = lambda block: isinstance(block, Prose)
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.tests["pair"] = lambda block: isinstance(block, Pair)
    script = _asset("browser.js")
    return environment.from_string(_asset("page.html")).render(
        name=name,
        scope=scope,
        sections={key: section for key, section in sections.items() if section.blocks},
        questions=questions,
        draw=draw,
        legend=legend,
        style=_asset("page.css"),
        script=script,
        # The page's security policy lets this one script run and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (files("asktwice.evals.report") / "assets" / name).read_text(encoding="utf-8")
