"""The store's file: its format, and the errors that a user sees when it cannot be used."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from asktwice.errors import AskTwiceError, InputError

FILE_NAME = "run.sqlite"
# A run stays in format 1 until it holds a context, a draft or a variant. Both formats have the same tables.
VERSION = 2
APPLICATION_ID = int.from_bytes(b"ask2")
BUSY_SECONDS = 30

SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE items (
    dataset TEXT NOT NULL, id TEXT NOT NULL, position INTEGER NOT NULL, fingerprint TEXT NOT NULL,
    has_gold INTEGER NOT NULL, item TEXT NOT NULL,
    PRIMARY KEY (dataset, id)
);
CREATE INDEX items_in_order ON items (dataset, position, id);
CREATE TABLE labels (
    label INTEGER PRIMARY KEY, model TEXT NOT NULL, dataset TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
    settings TEXT NOT NULL, questions INTEGER NOT NULL,
    UNIQUE (model, dataset, kind, name)
);
-- `record` comes last, so that reading the other columns does not page through it.
CREATE TABLE results (
    label INTEGER NOT NULL REFERENCES labels, id TEXT NOT NULL, fingerprint TEXT NOT NULL,
    status TEXT NOT NULL, answer TEXT, doubt REAL, signals TEXT NOT NULL,
    correct INTEGER, grade_error TEXT, consistent INTEGER,
    calls INTEGER NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost REAL,
    record TEXT NOT NULL,
    PRIMARY KEY (label, id)
);
-- All of a prompt's messages but the last. Thousands of requests share their instructions and demonstrations.
CREATE TABLE prefixes (prefix TEXT PRIMARY KEY, messages TEXT NOT NULL);
CREATE TABLE replies (
    key TEXT PRIMARY KEY, rejected_by TEXT, call TEXT NOT NULL,
    prefix TEXT NOT NULL REFERENCES prefixes, request TEXT NOT NULL
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
COMMIT;
"""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into ours."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise AskTwiceError(
            f"Cannot use {path}: {error}. Check the disk's free space and the folder's permissions."
        ) from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:  # Its other subclasses are mistakes in our own SQL.
            raise
        raise InputError(f"{path} is damaged ({error}). Restore a copy of it, or run into another folder.") from error


def connect(path: Path, *, create: bool, wait: float = BUSY_SECONDS) -> sqlite3.Connection:
    """Open a store's file and check its format. Statements commit at once unless a transaction is begun."""
    with explained(path):
        db = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
        try:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                if not create:
                    raise no_run(path.parent)
                db.executescript(SCHEMA)
            _check_format(db, path)
            # With a write-ahead log this survives a killed process, and a power cut loses only the last writes.
            db.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            db.close()
            raise
    return db


def origin_key(label: Sequence[str]) -> str:
    """Where `meta` says who wrote a label. It is no setting, since an upgrade alone changes no result."""
    return f"origin {json.dumps(label)}"


def no_run(folder: Path) -> InputError:
    return InputError(f"There is no run in {folder}. Name the folder that `asktwice run` was given as --out.")


def _check_format(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise InputError(f"{path} was not written by asktwice. Use another folder.")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise InputError(
            f"{path} is in format {version}, and this asktwice reads up to format {VERSION}. Upgrade asktwice."
        )
