"""A run's results as pandas frames."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from asktwice.evals.export import Table
from asktwice.evals.store import Kind, Store

# Nullable types, so that a missing value is never counted as False or 0.
_TYPES = {"correct": "boolean", "consistent": "boolean", "doubt": "Float64", "cost": "Float64"}


@dataclass(frozen=True, eq=False)
class Run:
    """`decisions` has a row per question, model and method, and `regimes` one per question, model and regime.

    The columns are those of `asktwice export`, with `usage` spread into `calls`, `input_tokens`, `output_tokens` and
    `cost`.
    """

    folder: Path
    decisions: pd.DataFrame
    regimes: pd.DataFrame

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, {len(self.decisions):,} decisions, {len(self.regimes):,} regime results)"


def read_run(folder: str | Path) -> Run:
    """Load all the results in a run's folder, finished or not."""
    with Store(folder) as store:
        return Run(store.folder, _frame(store, "method"), _frame(store, "regime"))


def _frame(store: Store, kind: Kind) -> pd.DataFrame:
    table = Table(store, kind, flat=True)
    frame = pd.DataFrame(table, columns=table.columns)
    return frame.astype({name: dtype for name, dtype in _TYPES.items() if name in table.ours})
