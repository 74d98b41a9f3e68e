"""The opening: how many wrong answers each method stops, how many right ones it loses, and at what cost."""

import pandas as pd

from asktwice.evals.metrics import Figures, abstention_figures, by_group
from asktwice.evals.report.blocks import UNDEFINED, Block, Cell, Prose, Section, Table, Tone, count, dollars, number
from asktwice.evals.report.run import CELL, Run

_NOTE = (
    "A draft is the model's direct answer or the file's own, which a method either gives or withholds. Calls and cost "
    "are per question. Errors are failed calls, or missing signals or grades: they count in no other column."
)


def build(run: Run) -> Section:
    pooled = by_group(run.decisions, ["method"], abstention_figures)
    blocks: list[Block] = []
    if run.pending > 0:
        blocks.append(Prose(f"This run is not finished: it lacks {count(run.pending, 'result')}.", lead=True))
    if pooled:
        models = run.decisions.groupby("model", sort=False)
        several = len(run.decisions.drop_duplicates(list(CELL))) > 1
        title = "Each method, over all models and datasets" if several else "Each method"
        # A log's methods got different turns, so they are no rivals.
        rivals = [{**abstention_figures(run.decisions), "method": "The gate"}] if run.store.is_log else pooled
        blocks += [Prose(text, lead=True) for text in _findings(run.decisions, rivals)]
        if picked := sum(fair.left_out for fair in run.fair.values()):
            warning = (
                "no part of a whole random sample, so the shares of wrong answers may be far from those of the rest"
            )
            blocks.append(Prose(f"{picked:,} of the labels {'is' if picked == 1 else 'are'} {warning}.", lead=True))
        if run.edited:
            edited = f"Trimmed or marked, and counted as withheld: {count(len(run.edited), 'draft')}."
            blocks.append(Prose(edited, lead=True))
        blocks.append(Table(title, *_grid(pooled), note=_NOTE, terminal=True, cards=True))
        for model, rows in models if len(models) > 1 else ():
            own = by_group(rows, ["method"], abstention_figures)
            blocks.append(Table(f"Only {model}", *_grid(own), folded=True, cards=True))
    return Section("Summary", blocks, {"summary": pooled})


def _findings(decisions: pd.DataFrame, pooled: list[Figures]) -> list[str]:
    if not any(row["n"] for row in pooled):
        return ["Every row is an error, so there are no figures. The page's list of questions gives the causes."]
    if not any(row["graded"] for row in pooled):
        return ["These questions have no gold answers or labels, so the report shows only what was answered and spent."]
    drafts = decisions[decisions["status"] != "error"].groupby([*CELL, "id"])["correct"].first().dropna()
    findings = [f"With no check, {(drafts == 0).sum():,} of {count(len(drafts), 'answer')} would be wrong."]
    if comparable := [row for row in pooled if row["wrong"] and row["right"]]:
        best = max(comparable, key=lambda row: (_margin(row), -row["calls"]))
        subject = f"The best balance here is {best['method']}: it" if len(comparable) > 1 else best["method"]
        price = "" if best["cost"] is None else f" and {dollars(best['cost'])}"
        findings[0] += (
            f" {subject} stops {best['wrong_stopped']:,} of {count(best['wrong'], 'wrong answer')} and loses "
            f"{best['right_lost']:,} of {count(best['right'], 'right one')}, for {best['calls']:.1f} calls{price} "
            "a question."
        )
        if len(comparable) > 1 and min(best["wrong"], best["right"]) < 30:
            findings.append("With so few wrong or right answers, the order of the methods may be chance.")
    return findings


def _margin(row: Figures) -> float:
    return float(row["wrong_stopped"] / row["wrong"] - row["right_lost"] / row["right"])


def _grid(pooled: list[Figures]) -> tuple[list[str], list[list[str | Cell]]]:
    columns = [_columns(row, graded=any(other["graded"] for other in pooled)) for row in pooled]
    return list(columns[0]), [list(row.values()) for row in columns]


def _columns(row: Figures, *, graded: bool) -> dict[str, str | Cell]:
    outcomes: dict[str, str | Cell] = {
        "Wrong answers stopped": _share(row["wrong_stopped"], row["wrong"], "good"),
        "Right answers lost": _share(row["right_lost"], row["right"], "bad"),
        "Wrong among answered": number(row["error_among_answered"], ".0%"),
    }
    return {
        "Method": row["method"],
        **(outcomes if graded else {}),
        "Answered": number(row["coverage"], ".0%"),
        "Calls": number(row["calls"], ".1f"),
        "Cost": "unknown" if row["cost"] is None else dollars(row["cost"]),
        "Errors": f"{row['errors']:,}",
    }


def _share(part: int, whole: int, tone: Tone) -> Cell:
    if not whole:
        return Cell(UNDEFINED, bar=0)
    return Cell(f"{part:,} of {whole:,} ({part / whole:.0%})", bar=part / whole, tone=tone)
