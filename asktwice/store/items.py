"""An item as the store keeps it. What format 1 had no place for is written only where an item has it."""

import hashlib
import json
from dataclasses import fields
from typing import Any

from asktwice.state.claims import Source
from asktwice.state.items import Item, Span

_SINCE_FORMAT_2 = ("context", "draft", "correct", "spans")


def write_item(item: Item) -> str:
    values = {field.name: getattr(item, field.name) for field in fields(item) if field.name not in _SINCE_FORMAT_2}
    return json.dumps(values | _later_fields(item), default=Source.model_dump)


def read_item(text: str) -> Item:
    values = json.loads(text)
    if "context" in values:
        values["context"] = tuple(Source(**source) for source in values["context"])
    if "spans" in values:
        values["spans"] = tuple(Span(*span) for span in values["spans"])
    return Item(**{**values, "gold": tuple(values["gold"]), "choices": tuple(values["choices"])})


def needs_format_2(item: Item) -> bool:
    return bool(_later_fields(item))


def item_digest(item: Item) -> str:
    """A digest of all that a result can depend on. A user's own columns and the labels of spans are no part of it."""
    parts: list[object] = [item.question, item.plan, item.choices, item.gold, item.user_view]
    if needs_format_2(item):
        parts += [item.context, item.draft, item.correct]
    return short_digest(json.dumps(parts, default=Source.model_dump))


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _later_fields(item: Item) -> dict[str, Any]:
    return {name: value for name in _SINCE_FORMAT_2 if (value := getattr(item, name)) is not None}
