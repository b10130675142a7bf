"""Slow and failing commits, brought about from outside: by holding SQLite's write lock, and by triggers."""
import contextlib
import shutil
import sqlite3

# Each change that a caller makes has an audit record in its transaction.
TRIGGERS = """
CREATE TABLE faults (actor TEXT, fails TEXT);
CREATE TABLE dangling (actor TEXT REFERENCES privileged_namespaces DEFERRABLE INITIALLY DEFERRED);
CREATE TRIGGER fault AFTER INSERT ON audit BEGIN
    SELECT RAISE(FAIL, 'a fault in a statement') FROM faults WHERE actor = NEW.actor AND fails = 'statement';
    INSERT INTO dangling SELECT actor FROM faults WHERE actor = NEW.actor AND fails = 'commit';
END;
"""


class Disk:
    def __init__(self, fleet):
        self.database = sqlite3.connect(fleet.folder / "data/muster.db", isolation_level=None, timeout=30)
        self.database.executescript(TRIGGERS)

    def fail(self, **callers):
        """From now on, just these tokens' changes fail: each in a `statement`, or in its `commit`."""
        self.database.execute("DELETE FROM faults")
        self.database.executemany("INSERT INTO faults VALUES (?, ?)", callers.items())

    @contextlib.contextmanager
    def stalled(self):
        self.database.execute("BEGIN IMMEDIATE")
        try:
            yield
        finally:
            self.database.execute("ROLLBACK")

    def rows(self, query, *values):
        return self.database.execute(query, values).fetchall()


def restore(fleet, backup):
    for path in fleet.folder.glob("data/muster.db*"):
        path.unlink()
    shutil.copy(backup, fleet.folder / "data/muster.db")
