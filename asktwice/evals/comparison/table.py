"""Comparisons as one table, for the terminal or a paper."""

from collections.abc import Sequence

from asktwice.evals.comparison.measures import MEASURES
from asktwice.evals.metrics import Figures
from asktwice.evals.report.blocks import Cell, Table, estimate, number

_COLUMNS = ["A", "B", "Figure", "n", "Value of A", "Value of B", "B less A", "p", "Holm p"]


def as_table(rows: Sequence[Figures]) -> Table:
    """A side is named with its run and its model only where there are several."""
    apart = [field for field in ("run", "model") if len(_values(rows, field)) > 1]
    lines: list[list[str | Cell]] = [
        [
            *(" ".join([*(row[f"{field}_{end}"] for field in apart), row[end]]) for end in "ab"),
            MEASURES[row["metric"]].title,
            f"{row['n']:,}",
            *(number(row[f"value_{end}"]) for end in "ab"),
            estimate(row, "difference", "+.3f"),
            *(_p(row[name]) for name in ("p_value", "p_adjusted")),
        ]
        for row in rows
    ]
    tests = sum(row["p_value"] is not None for row in rows)
    datasets = ", ".join(dict.fromkeys(name for row in rows for name in row["datasets"]))
    note = (
        f"{', '.join(_values(rows, 'model'))} on {datasets}, graded by {', '.join(_values(rows, 'grader'))}. Each pair "
        "is compared on the n questions that both have. A difference has its own 95% interval, and p is two-sided. "
        f"Holm p is corrected for the number of tests in this table, which is {tests:,}."
    )
    if any(row["grader_a"] != row["grader_b"] for row in rows):
        note += " Some pairs had different graders, which may itself make a difference."
    return Table("Paired differences", _COLUMNS, lines, labels=3, note=note, terminal=True)


def _values(rows: Sequence[Figures], field: str) -> list[str]:
    return list(dict.fromkeys(row[f"{field}_{end}"] for row in rows for end in "ab"))


def _p(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value)
