"""Reads the prompt files and fills them in. What a user or a model wrote is put in once, and stays text."""

import functools
import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template
from typing import Any

from asktwice.digest import digest
from asktwice.errors import InputError, look_up

FOLDER = Path(__file__).parent

# The values of a prompt's user turn, and under "reply" what the model should say to it.
Example = Mapping[str, str]


@dataclass(frozen=True)
class Prompt:
    """The fixed part comes first, so that prefix caches hit. `max_tokens` and `stop` are for the embedded model.

    `stand_in` is a reply of the usual form and length, for dry runs and tests. See `stand_in.py`.
    A prompt that `reads_context` is shown the task's documents, if it has any.
    """

    system: str
    user: str
    reply: str = "$reply"
    examples: Sequence[Example] = ()
    max_tokens: int | None = None
    stop: Sequence[str] = ()
    stand_in: str = "$answer"
    reads_context: bool = False

    def render(self, values: Mapping[str, str], examples: Sequence[Example] = ()) -> tuple[tuple[str, str], ...]:
        user = Template(self.user)
        turns = [("system", Template(self.system).substitute(values).strip())]
        for example in (*self.examples, *examples):
            turns.append(("user", user.substitute({"form": "", **example}).strip()))
            turns.append(("assistant", Template(self.reply).substitute(example)))
        return (*turns, ("user", user.substitute(values).strip()))


@functools.cache
def _tables() -> dict[str, dict[str, Any]]:
    files = sorted((FOLDER / "texts").glob("*.toml"))
    return {name: table for file in files for name, table in tomllib.loads(file.read_text("utf-8")).items()}


def load_prompts(*, compact: bool, replacements: Mapping[str, str]) -> dict[str, Prompt]:
    """Every prompt by name. `replacements` maps "NAME.system" or "NAME.user" to a caller's own text."""
    prompts = {}
    for name, table in _tables().items():
        fields = {**table, **(table.get("compact", {}) if compact else {})}
        fields.setdefault("reads_context", "$closed_book" in table["system"])
        prompts[name] = Prompt(**{key: value for key, value in fields.items() if key != "compact"})
    parts = {f"{name}.{part}": (name, part) for name in prompts for part in ("system", "user")}
    for key, text in replacements.items():
        name, part = look_up(parts, key, "prompt")
        known = {*Template(getattr(prompts[name], part)).get_identifiers()}
        known |= {"date", "closed_book"} if part == "system" else set()
        template = Template(text)
        if not template.is_valid() or not set(template.get_identifiers()) <= known:
            names = ", ".join(f"${each}" for each in sorted(known))
            raise InputError(f"The prompt {key} may use {names}, and $$ for a dollar sign.")
        change: dict[str, Any] = {part: text}
        prompts[name] = replace(prompts[name], **change)
    return prompts


def prompt_digests(prompts: Mapping[str, Prompt], demonstrations: Mapping[str, object]) -> dict[str, str]:
    """A digest of each prompt as a model sees it, with its variables left in, and of each set of demonstrations."""
    digests = {name: digest(shown) for name, shown in demonstrations.items()}
    for name, prompt in prompts.items():
        values = {each: f"${each}" for each in (*Template(f"{prompt.system} {prompt.user}").get_identifiers(), "reply")}
        turns = prompt.render({**values, "closed_book": prompts["closed_book"].system}, [values])
        digests[name] = digest([turns, prompt.max_tokens, list(prompt.stop)])
    return digests


def released_digests(version: str) -> dict[bool, dict[str, str]]:
    """Those of the first release, whose runs and policies hold only one `version` for all prompts."""
    released = json.loads((FOLDER / "released.json").read_text("utf-8")).get(version, {})
    return {size == "compact": digests for size, digests in released.items()}
