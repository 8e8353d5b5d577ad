"""The demo's night, on any engines."""
import json
import sqlite3
from contextlib import closing
from functools import cache

from . import ROOT

DATA = ROOT / "sql/demo"
ORPHAN_ROWS = {"customer_activity": 3182, "feedback": 14, "customer_email_links": 218,
               "customer_push_subscriptions": 91, "customer_sessions": 0, "loyalty_members": 0}


@cache
def _tables(name):
    """The columns and rows of each table that one of the demo's scripts makes."""
    with closing(sqlite3.connect(":memory:")) as source:
        source.executescript((DATA / "customers.sql").read_text()
                             + (DATA / f"{name}.sql").read_text())
        names = source.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {table: (source.execute(f"PRAGMA table_info({table})").fetchall(),
                        source.execute(f"SELECT * FROM {table}").fetchall()) for table, in names}


def living():
    return [row[0] for row in _tables("accounts")["profiles"][1]]


class Night:
    """Fills the databases `social`, `messaging` and `loyalty`, and makes them the stores."""

    def __init__(self, sweep, **databases):
        self.databases = databases
        for name, store in json.loads((DATA / "catalog.json").read_text())["stores"].items():
            for table, (columns, rows) in _tables(name).items():
                declared = ", ".join(f"{column} {'{uuid}' if column == 'profile_id' else kind}"
                                     for _, column, kind, *_ in columns)
                databases[name].create(table, f"{declared}, PRIMARY KEY (id)", rows)
                databases[name].execute(f"CREATE INDEX {table}_profile ON {table} (profile_id)")
            sweep.store(name, databases[name].store(*store["targets"]))

    def assert_exact(self):
        """Every orphan row is gone, and every other row is as it was."""
        stay = {None, *living()}
        for name, database in self.databases.items():
            for table, (_, rows) in _tables(name).items():
                expected = [row for row in rows if row[1] in stay]
                assert len(rows) - len(expected) == ORPHAN_ROWS[table]
                assert database.rows(f"SELECT * FROM {table} ORDER BY id") == expected, table
