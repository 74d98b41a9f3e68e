"""Accuracy and agreement with Direct: Tables 1, 2, 4, 5 and 17 and Figures 2 and 4 of the abstention paper."""

from asktwice.evals.metrics import Figures, correlation, mean
from asktwice.evals.report.blocks import Block, Cell, Plot, Plots, Prose, Section, Table, estimate, number
from asktwice.evals.report.run import Run, distinct, where

_FIGURES = {
    "Accuracy": ("accuracy", ".1%"),
    "Change from Direct": ("accuracy_change", "+.1%"),
    "Consistency": ("consistency", ".1%"),
    "Reliability Multiplier": ("reliability_multiplier", ".1f"),
    "Helped": ("helped", ".0%"),
    "Hurt": ("hurt", ".0%"),
    "Both wrong": ("both_wrong", ".0%"),
}
_MEANING = (
    "A regime is a way of answering. Its change from Direct is in percentage points, and consistency is how often it "
    "agrees with Direct. The Reliability Multiplier is the number of right Direct answers that it agrees with, for "
    "each one that it does not. Of the disagreements, it helped where only its answer was right, and hurt where only "
    "Direct's was."
)


def build(run: Run) -> Section:
    rows = run.regimes
    compared = [row for row in rows if row["consistency"] is not None]
    correlations = [
        {"regime": regime, **correlation(where(compared, regime=regime))} for regime in distinct(compared, "regime")
    ]
    blocks: list[Block] = [Prose(_MEANING)]
    if len({(row["model"], row["dataset"]) for row in rows}) == 1:
        blocks.append(_in_full("Each regime", rows, ["regime"], folded=False))
    else:
        blocks.append(_means(rows))
        blocks += [_by_dataset(rows, title) for title in ("Accuracy", "Change from Direct")]
        blocks += [_by_dataset(compared, title) for title in ("Consistency", "Reliability Multiplier") if compared]
        blocks.append(_in_full("Every figure, with intervals", rows, ["model", "dataset", "regime"], folded=True))
    if plots := [_scatter(compared, row) for row in correlations if row["cells"] > 1]:
        blocks.append(Prose("Accuracy against consistency. Each point is one model on one dataset."))
        blocks.append(Plots("Consistency with Direct", "Accuracy", plots, diagonal=True))
    return Section("Regimes", blocks if rows else [], {"regimes": rows, "correlations": correlations})


def _in_full(title: str, rows: list[Figures], keys: list[str], *, folded: bool) -> Table:
    lines = [
        [*(row[key] for key in keys), f"{row['n']:,}", *(estimate(row, *figure) for figure in _FIGURES.values())]
        for row in rows
    ]
    columns = [*map(str.capitalize, keys), "n", *_FIGURES]
    errors = sum(row["errors"] for row in rows)
    note = f"Left out as errors: {errors:,}." if errors else ""
    return Table(
        title, columns, lines, labels=len(keys), note=note, terminal=not folded, folded=folded, cards=not folded
    )


def _means(rows: list[Figures]) -> Table:
    lines = []
    for regime in distinct(rows, "regime"):
        cells = where(rows, regime=regime)
        means = [number(mean(cell[name] for cell in cells), style) for name, style in _FIGURES.values()]
        lines.append([regime, *means, f"{sum(cell['errors'] for cell in cells):,}"])
    return Table("Mean over models and datasets", ["Regime", *_FIGURES, "Errors"], lines, terminal=True)


def _by_dataset(rows: list[Figures], title: str) -> Table:
    datasets = distinct(rows, "dataset")
    lines = []
    for model in distinct(rows, "model"):
        for regime in distinct(where(rows, model=model), "regime"):
            own = {row["dataset"]: estimate(row, *_FIGURES[title]) for row in where(rows, model=model, regime=regime)}
            lines.append([Cell(model), Cell(regime), *(own.get(dataset, Cell("")) for dataset in datasets)])
    return Table(f"{title} on each dataset", ["Model", "Regime", *datasets], lines, labels=2, folded=True)


def _scatter(rows: list[Figures], fit: Figures) -> Plot:
    series: dict[str, list[tuple[float, float]]] = {}
    for row in where(rows, regime=fit["regime"]):
        if row["accuracy"] is not None:
            series.setdefault(row["dataset"], []).append((row["consistency"], row["accuracy"]))
    return Plot(fit["regime"] if fit["r"] is None else f"{fit['regime']} (Pearson r = {fit['r']:.2f})", series)
