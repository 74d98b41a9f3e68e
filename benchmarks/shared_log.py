"""Four processes write 10,000 decisions to one log, and one of them is killed. Is every acknowledged row there?

Run from the project's root: python -m benchmarks.shared_log
"""

import multiprocessing
import sqlite3
import tempfile
import time
from contextlib import closing

from asktwice import flush
from asktwice.store import Store
from tests.agent.hosts import ASKED, POLICY, RIGHT, gate_of

EACH = 3_000
KILLED_AFTER = 1_000
FLUSH_EVERY = 50


def write(folder, acknowledged):
    gate = gate_of(method="grounded", verifier="rules", log=folder)
    given = {"question": ASKED, "draft": RIGHT, "context": POLICY}
    for _ in range(EACH // FLUSH_EVERY):
        ids = [gate.invoke(given)["decision"]["id"] for _ in range(FLUSH_EVERY)]
        assert flush() == (0, {})
        acknowledged.extend(ids)


def main():
    with tempfile.TemporaryDirectory() as folder, multiprocessing.Manager() as manager:
        lists = [manager.list() for _ in range(4)]
        victim, *others = writers = [multiprocessing.Process(target=write, args=(folder, each)) for each in lists]
        for writer in writers:
            writer.start()
        while victim.is_alive() and len(lists[0]) < KILLED_AFTER:
            time.sleep(0.5)
        victim.kill()
        for writer in writers:
            writer.join()
        assert victim.exitcode and not any(writer.exitcode for writer in others)
        acknowledged = {decision_id for each in lists for decision_id in each[:]}
        with Store(folder) as store:
            stored = {result.id for result in store.results()}
            assert stored == {event.id for event in store.events()}
        with closing(sqlite3.connect(store.path)) as db:
            (integrity,) = db.execute("PRAGMA integrity_check").fetchone()
    print(f"{len(acknowledged & stored):,} of {len(acknowledged):,} acknowledged rows are there, of {len(stored):,}.")
    print(f"SQLite's check of the file: {integrity}")


if __name__ == "__main__":
    main()
