"""Works out the cost of stored replies and results again, from their token counts. Nothing else in them changes."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any

from asktwice.models.prices import Price
from asktwice.state.records import Call, Usage

# A probe's finding keeps no calls, so it cannot say which model its tokens went to.
_REPRICE_RESULTS = """
UPDATE results SET record = repriced(record), cost = cost_of(repriced(record))
WHERE label IN (SELECT label FROM labels WHERE kind != 'probe') AND applies(record)
"""


def reprice(db: sqlite3.Connection, prices: Mapping[str, Price]) -> None:
    """`prices` go by the names of the models."""

    def repriced(text: str) -> str:
        calls = list(_calls(record := json.loads(text)))
        for call in (each for each in calls if each["model"] in prices):
            tokens = call["input_tokens"], call["output_tokens"], call.get("cached_tokens", 0)
            call["cost"] = prices[call["model"]](*tokens) if any(tokens) or call["finish"] == "refusal" else None
        if "usage" in record:
            record["usage"]["cost"] = _cost(record)
        return json.dumps(record, ensure_ascii=False, separators=(",", ":"))

    if prices:
        db.create_function("applies", 1, lambda text: any(call["model"] in prices for call in _calls(json.loads(text))))
        db.create_function("repriced", 1, repriced)
        db.create_function("cost_of", 1, lambda text: _cost(json.loads(text)))
        db.execute("UPDATE replies SET call = repriced(call) WHERE applies(call)")
        db.execute(_REPRICE_RESULTS)


def _cost(record: Any) -> float | None:
    return Usage.of(map(Call.model_validate, _calls(record))).cost


def _calls(data: Any) -> Iterator[dict[str, Any]]:
    """Those of a reply, a trace or a decision."""
    if isinstance(data, dict) and isinstance(data.get("purpose"), str):
        yield data
    elif isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from _calls(part)
