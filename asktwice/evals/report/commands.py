"""The lines of code that switch an option on, with the settings that its figures rest on."""

import json
import re
import shlex
from pathlib import Path

from asktwice.evals.report.limits import threshold_above
from asktwice.evals.report.option import Option
from asktwice.nodes.config import NLI, RULES
from asktwice.nodes.decision_rules import SECOND_MODEL
from asktwice.state.options import Options

POLICY = "policy.json"
_ROLES = ("second_model", "judge", "planner", "verifier")
# Stored as digests, or, for the date, not to be pinned.
_UNSTATED = ("reference_date", "demonstrations", "idk_demonstrations", "judge_examples", "grader_examples", "prompts")


def switch_on(option: Option, folder: Path, target: float | None) -> list[str]:
    """A model or a function that has no name to pass stands as a variable."""
    base, _, variant = option.method.partition("@")
    given = [name for name in Options.model_fields if option.settings.get(name) is not None and name not in _UNSTATED]
    arguments = {"method": _quoted(base), **_roles(option)}
    arguments |= {name: _quoted(option.settings[name]) for name in given}
    commands = []
    if option.limit and option.limit.doubt is not None:
        if option.basis == "tested":
            flags = ["--model", option.model, "--method", option.method, "--max-error", f"{target:g}", "--out", POLICY]
            commands.append(shlex.join(["asktwice", "calibrate", str(folder), *flags]))
            arguments = {name: value for name, value in arguments.items() if name not in ("method", "threshold")}
            arguments["policy"] = _quoted(POLICY)
        elif "policy" in option.settings or not option.rows["status"].equals(option.own_rows["status"]):
            arguments["threshold"] = repr(threshold_above(option.rows, option.limit.doubt))
    elif "policy" in option.settings:
        arguments["policy"] = "policy"  # The one that the logging gate had.
    rest = f"  # and the prompts and examples of the variant {variant}, if it has any" * bool(variant)
    has_model = option.tally.calls or "verifier" not in arguments
    listed = [_named(option.model, "model")] * bool(has_model) + [f"{name}={text}" for name, text in arguments.items()]
    return [*commands, f"gate = asktwice.build_gate({', '.join(listed)}){rest}"]


def label_a_sample(folder: Path) -> list[str]:
    place = shlex.quote(str(folder))
    return [
        f"asktwice export {place} --sample 300 --out sample.xlsx",
        f"asktwice label {place} sample.xlsx  # once its `correct` column is filled in",
    ]


def _roles(option: Option) -> dict[str, str]:
    """Those that the model itself does not play."""
    settings = option.settings
    roles = {role: settings[role] for role in _ROLES if settings.get(role) not in (None, settings.get("model"))}
    if roles.get("judge") == RULES and not option.tally.calls:
        del roles["judge"]
    unnamed = {"second_model": "second_model"} if SECOND_MODEL in option.method.partition("@")[0].split("+") else {}
    return unnamed | {role: _named(value.replace(f"{NLI} ", f"{NLI}:"), role) for role, value in roles.items()}


def _named(name: str, variable: str) -> str:
    is_name = name in (RULES, "local") or re.fullmatch(r"[a-z_]+:[^#]+", name)
    return _quoted(name) if is_name else variable


def _quoted(value: object) -> str:
    return json.dumps(value) if isinstance(value, str) else repr(value)
