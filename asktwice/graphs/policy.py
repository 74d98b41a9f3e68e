"""Puts a policy from `asktwice calibrate` in charge of a gate, if the gate is the one that it was fitted on."""

import hashlib
import json
import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from asktwice import prompts
from asktwice.errors import InputError
from asktwice.models.model import Model
from asktwice.nodes.config import RULES, Config
from asktwice.nodes.decision_rules import Calibrated, Method
from asktwice.nodes.weights import WEIGHTS
from asktwice.state.options import Options
from asktwice.state.policy import Policy

logger = logging.getLogger(__name__)

_ROLES = ("model", "second_model", "judge", "planner")
# The settings that change what a model replies. The date is left out: it moves on by itself.
_SETTINGS = ("sampling", "recompose", "max_tokens", "max_rounds", "max_subquestions")
_TEXTS = ("prompts", "idk_demonstrations")


def conditions(method: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What a bound rests on besides the questions, from the settings that a run stores. Defaults are left out."""
    defaults = Options().model_dump(mode="json")
    changed = {
        name: settings[name] for name in (*_SETTINGS, *_TEXTS) if settings.get(name) not in (None, defaults[name])
    }
    return {
        # What follows a `#` tells a caller's objects apart within one run.
        **{role: settings[role].partition("#")[0] for role in _ROLES if settings.get(role)},
        **({"prompt_version": settings["prompt_version"]} if "prompt_version" in settings else {}),
        **{name: _digest(value) if name in _TEXTS else value for name, value in changed.items()},
        **({"weights": _digest(WEIGHTS)} if method == "weighted" else {}),
    }


def apply_policy(policy: Policy, config: Config, method: Method, *, override: bool) -> Method:
    """Refuse another model, method or second model unless overridden, and warn of any other difference."""
    if config.options.threshold is not None:
        raise InputError("A policy brings its own threshold. Leave out one of the two.")
    mismatches = [] if method.name == policy.method else [f"the method {policy.method!r}, not {method.name!r}"]
    for role, fitted, used in (
        ("model", policy.model, config.model),
        ("second_model", policy.second_model, config.second_model),
    ):
        if not _is_same(fitted, str(policy.conditions.get(role)), used, imported=policy.imported):
            noun = role.replace("_", " ")
            wanted = f"the {noun} {fitted!r}" if fitted else f"no {noun}"
            mismatches.append(f"{wanted}, not {used.name!r}" if used else f"{wanted}, and none is named")
    if mismatches and not override:
        raise InputError(
            f"This policy was fitted for {'; and for '.join(mismatches)}. Name those that it was fitted for, calibrate "
            "again, or use it without its error bound: --override-policy, or override_policy=True."
        )
    if mismatches:
        caveat = f"it was fitted for {'; and for '.join(mismatches)}"
    elif policy.imported:
        caveat = "it was fitted on imported outputs, which other prompts, plans and judges produced"
    else:
        now = conditions(method.name, _settings(config))
        caveat = "; ".join(
            f"{name!r} was {policy.conditions.get(name, 'the default')!r} and is {now.get(name, 'the default')!r}"
            for name in {**policy.conditions, **now}
            if policy.conditions.get(name) != now.get(name)
        )
    if caveat:
        logger.warning("The policy's error bound may not hold: %s.", caveat)
    return replace(method, policy=Calibrated(method.policy, policy))


def _settings(config: Config) -> dict[str, Any]:
    return {
        "model": config.model.endpoint,
        "second_model": config.second_model and config.second_model.endpoint,
        "judge": config.judge.endpoint if config.judge else RULES,
        "planner": config.planner.endpoint,
        "prompt_version": prompts.version(),
        **config.options.model_dump(mode="json"),
    }


def _is_same(name: str | None, endpoint: str, model: Model | None, *, imported: bool) -> bool:
    """A model that has moved to another address is still that model."""
    if name is None or model is None:
        return name is None and model is None
    ours = _without_address(model.name)
    if imported:
        # The release's folders are names in lower case with hyphens, some with their provider and some without.
        return _slug(name) in (_slug(ours), _slug(ours.partition(":")[2]))
    return _without_address(name) == ours or _without_address(endpoint) == _without_address(model.endpoint)


def _without_address(name: str) -> str:
    return re.split(r"@(?=\w{1,9}://)", name)[0]


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
