"""What all metrics share: figures are plain JSON values, and an undefined one is None."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

Figures = dict[str, Any]


def defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are defined."""
    known = [value for value in values if value is not None]
    return ratio(sum(known), len(known))


def by_group(rows: pd.DataFrame, keys: Sequence[str], measure: Callable[[pd.DataFrame], Figures]) -> list[Figures]:
    """One set of figures for each combination of the key columns, with those keys first."""
    groups = rows.groupby(list(keys), sort=False)
    return [{**dict(zip(keys, names, strict=True)), **measure(group)} for names, group in groups]
