"""Measure methods and regimes on sets of questions. Names load on first use, so a submodule costs only itself."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asktwice.evals.frames import Run, read_run
    from asktwice.evals.grid.api import estimate, run

__all__ = ["Run", "estimate", "read_run", "run"]

_HOMES = {"Run": "frames", "read_run": "frames", "estimate": "grid.api", "run": "grid.api"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
