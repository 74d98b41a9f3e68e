"""People's verdicts on drafts, and the sets of questions that were handed out for them.

They stand beside the results, which a rerun replaces. A verdict holds for as long as its question gets the same draft.
"""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from asktwice.store.items import short_digest

# A dataset and an id.
Place = tuple[str, str]

_TABLES = (
    """CREATE TABLE IF NOT EXISTS verdicts (
        dataset TEXT NOT NULL, id TEXT NOT NULL, subject TEXT NOT NULL, correct INTEGER NOT NULL,
        PRIMARY KEY (dataset, id, subject)
    )""",
    # A random sample lists its `places`. A whole log is all that it held `until` a position.
    "CREATE TABLE IF NOT EXISTS batches (places TEXT UNIQUE, until INTEGER UNIQUE)",
    "PRAGMA user_version = 2",
)
# The plus keeps SQLite from working out the subject of a result that has no verdict.
VERDICT = """(SELECT v.correct FROM verdicts v
WHERE v.dataset = i.dataset AND v.id = i.id AND +v.subject = subject(i.item, r.answer))"""
_PUT = """INSERT OR REPLACE INTO verdicts
SELECT dataset, id, subject(item, ?3), ?4 FROM items WHERE dataset = ?1 AND id = ?2"""


class Draft(NamedTuple):
    dataset: str
    id: str
    text: str


def subject(item: str, draft: str | None) -> str:
    """A digest of what a person judged, from a stored item."""
    asked = json.loads(item)
    return short_digest(json.dumps([asked["question"], asked["choices"], asked.get("context"), draft]))


def record(db: sqlite3.Connection, verdicts: Mapping[Draft, bool], sample: Iterable[Place], until: int | None) -> None:
    """Store all of it or none."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        for statement in _TABLES:
            db.execute(statement)
        db.executemany(_PUT, ((*draft, correct) for draft, correct in verdicts.items()))
        if places := sorted(sample):
            db.execute("INSERT OR IGNORE INTO batches (places) VALUES (?)", [json.dumps(places)])
        if until is not None:
            db.execute("INSERT OR IGNORE INTO batches (until) VALUES (?)", [until])
