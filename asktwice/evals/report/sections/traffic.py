"""A log's turns over time: what was checked, what was or would have been withheld, and the wait and the cost.

In the JSON, `traffic` has an entry for each `period`, named by its start in UTC, and `traffic_total` one for the whole
log. The key `unchecked` has the commonest values of `reason`, with their `turns`. An entry of traffic has:

- `turns`, which are `checked` or `unchecked`. A second try is another turn, and `errors` are among the checked.
- `doubted`, the drafts that were withheld, trimmed or marked, and `passed`, those of them that shadow mode let through.
- `reviews` by people, and how many were `approved`, `edited` or `rejected`.
- `median_seconds` and `p95_seconds` of a check, and the gate's own `cost` in US dollars, or None if a price is unknown.
"""

from collections import Counter
from typing import get_args

import pandas as pd

from asktwice.evals.metrics import Figures
from asktwice.evals.report.blocks import Block, Cell, Plot, Plots, Prose, Section, Table, count, dollars, number
from asktwice.evals.report.run import Run
from asktwice.state.events import Review

MAX_PERIODS = 36
MAX_REASONS = 10
_REVIEWS = get_args(Review)
_UNITS = {"Hour": ("h", "%Y-%m-%d %H:00"), "Day": ("D", "%Y-%m-%d"), "Week": ("W", "%Y-%m-%d"), "Month": ("M", "%Y-%m")}
_NOTE = (
    "Times are in UTC. Doubted is the share of checked turns that the gate withheld or edited, or would have in shadow "
    "mode. Seconds are those of the check. Cost is what the gate spent, without the agent's own calls."
)


def build(run: Run) -> Section:
    edited = {item_id for _, item_id in run.edited}
    events = pd.DataFrame(
        {
            **event.model_dump(include={"time", "status", "action", "reason", "seconds"}),
            "doubted": event.status == "abstained" or event.id in edited,
            "cost": event.usage.cost,
        }
        for event in run.store.events()
    )
    if events.empty:
        return Section("Traffic", [])
    times = pd.to_datetime(events["time"], utc=True, format="ISO8601").dt.tz_localize(None)
    for unit, (frequency, style) in _UNITS.items():  # noqa: B007 - the first that fits is used below.
        periods = pd.period_range(times.min(), times.max(), freq=frequency)
        if len(periods) <= MAX_PERIODS:
            break
    period_of, total = times.dt.to_period(frequency), _figures(events)
    rows = [{"period": each.start_time.strftime(style), **_figures(events[period_of == each])} for each in periods]
    reasons = Counter(events[events["status"] == "unchecked"]["reason"]).most_common(MAX_REASONS)
    lines = [_columns(row) for row in rows if row["turns"] or row["reviews"]]
    table = [list(line.values()) for line in lines]
    blocks: list[Block] = [
        *(Prose(text, lead=True) for text in _findings(total)),
        *(_plots(rows, unit.lower()) if len(lines) > 1 else ()),
        Table(f"By {unit.lower()}", [unit, *list(lines[0])[1:]], table, note=_NOTE, terminal=True),
    ]
    if reasons:
        causes = [[reason, f"{turns:,}"] for reason, turns in reasons]
        blocks.append(Table("Why turns went unchecked", ["Reason", "Turns"], causes))
    unchecked = [{"reason": reason, "turns": turns} for reason, turns in reasons]
    return Section("Traffic", blocks, {"traffic": rows, "traffic_total": [total], "unchecked": unchecked})


def _figures(events: pd.DataFrame) -> Figures:
    status, checked = events["status"], events[events["status"].isin(["answered", "abstained", "error"])]
    waits = {"median_seconds": 0.5, "p95_seconds": 0.95}
    return {
        "turns": int((~status.isin(_REVIEWS)).sum()),
        "checked": len(checked),
        "unchecked": int((status == "unchecked").sum()),
        "doubted": int(events["doubted"].sum()),
        "passed": int((events["doubted"] & (events["action"] == "pass")).sum()),
        "errors": int((status == "error").sum()),
        "reviews": int(status.isin(_REVIEWS).sum()),
        **{name: int((status == name).sum()) for name in _REVIEWS},
        **{name: float(checked["seconds"].quantile(at)) if len(checked) else None for name, at in waits.items()},
        "cost": None if events["cost"].isna().any() else float(events["cost"].sum()),
    }


def _findings(total: Figures) -> list[str]:
    checked, doubted, passed = total["checked"], total["doubted"], total["passed"]
    text = f"Of {count(total['turns'], 'turn')}, the gate checked {checked:,}"
    if checked:
        verb = "would have withheld" if passed == doubted > 0 else "doubted" if passed else "withheld"
        text += f", and {verb} {doubted:,} ({doubted / checked:.0%})."
        text += f" Shadow mode let {passed:,} of those through." * (0 < passed < doubted)
        text += f" The check failed on {total['errors']:,}." * bool(total["errors"])
        text += f" A check took {total['median_seconds']:.2f} s at the median"
        text += "" if total["cost"] is None else f", and the gate spent {dollars(total['cost'])} in all"
    reviews = ", ".join(f"{total[name]:,} {name}" for name in _REVIEWS)
    return [f"{text}.", *[f"People reviewed {count(total['reviews'], 'draft')}: {reviews}."] * bool(total["reviews"])]


def _plots(rows: list[Figures], unit: str) -> list[Plots]:
    series = {name: [(float(at), row[name]) for at, row in enumerate(rows)] for name in ("turns", "checked", "doubted")}
    axis = f"{unit.capitalize()}s since {rows[0]['period']}"
    shares = [(float(at), row["doubted"] / row["checked"]) for at, row in enumerate(rows) if row["checked"]]
    return [
        Plots(axis, "Turns", [Plot(f"Turns each {unit}", series)], lines=True, x_percent=False, y_percent=False),
        Plots(axis, "Share doubted", [Plot(f"Doubted each {unit}", {"doubted": shares})], lines=True, x_percent=False),
    ]


def _columns(row: Figures) -> dict[str, str | Cell]:
    share = row["doubted"] / row["checked"] if row["checked"] else None
    return {
        "Period": row["period"],
        "Turns": f"{row['turns']:,}",
        "Unchecked": f"{row['unchecked']:,}",
        "Doubted": Cell(f"{row['doubted']:,} ({number(share, '.0%')})", bar=share or 0, tone="bad"),
        "Errors": f"{row['errors']:,}",
        "Reviews": f"{row['reviews']:,}",
        "Median seconds": number(row["median_seconds"], ".2f"),
        "95th percentile": number(row["p95_seconds"], ".2f"),
        "Cost": "unknown" if row["cost"] is None else dollars(row["cost"]),
    }
