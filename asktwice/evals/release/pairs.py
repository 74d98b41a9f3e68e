"""Chooses each recorded model's second model, from the models' names alone."""

import math
import re
from collections.abc import Mapping, Sequence

from asktwice.errors import InputError, look_up

_BILLIONS = re.compile(r"(?<![\d.])([1-9]\d{0,3}|\d\.\d)b(?![a-z])")
_LIGHT = re.compile(r"(?<![a-z])(?:flash|mini|nano|lite|haiku)(?![a-z])")
# A name with no size is a hosted model. These stand-ins only place it above the open ones, and its light tier between.
_HOSTED, _HOSTED_LIGHT = 1000, 300


def pair_models(models: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """The caller's choice, or else the model nearest in size, preferably of another family."""
    known = dict.fromkeys(models)
    for model, second in chosen.items():
        look_up(known, model, "model")
        look_up(known, second, "model")
        if model == second:
            raise InputError(f"{model} cannot be its own second model.")

    def nearest(model: str) -> str:
        def distance(other: str) -> tuple[float, bool, str]:
            return abs(_size(other) - _size(model)), other.split("-")[0] == model.split("-")[0], other

        return min((other for other in models if other != model), key=distance)

    return {model: chosen.get(model) or nearest(model) for model in models if len(models) > 1}


def _size(name: str) -> float:
    if found := _BILLIONS.search(name.lower()):
        return math.log(float(found[1]) or 0.1)
    return math.log(_HOSTED_LIGHT if _LIGHT.search(name.lower()) else _HOSTED)
