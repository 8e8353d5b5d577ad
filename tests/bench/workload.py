"""The benchmark's data: 3 databases with 12 tables, one with 50 rows a subject and eleven with a
row for every second subject. Unless said otherwise, 0.8% of the subjects are orphans."""
import os
import shutil
import sqlite3
from contextlib import closing
from functools import cached_property

from support import ROOT
from support.database import SqliteDatabase
from support.keys import uuids

CACHE = ROOT / "build/bench"
DATABASES = [[f"table_{number}" for number in range(first, first + 4)] for first in (0, 4, 8)]
TABLES = [table for tables in DATABASES for table in tables]
BIG_TABLE = "table_0"
ROWS_A_SUBJECT = 50


class Workload:
    """Every `step`th subject from `first` on is an orphan."""

    def __init__(self, subjects, first=0, step=125, rows_a_subject=ROWS_A_SUBJECT):
        self.subjects = subjects
        self.rows_a_subject = rows_a_subject
        self.gone = range(first, subjects, step)

    @cached_property
    def keys(self):
        return uuids(self.subjects, "bench")

    @cached_property
    def orphans(self):
        return [self.keys[number] for number in self.gone]

    @cached_property
    def living(self):
        return [key for number, key in enumerate(self.keys) if number not in self.gone]

    @property
    def orphan_rows(self):
        halves = sum(number % 2 == table % 2 for table in range(1, 12) for number in self.gone)
        return self.rows_a_subject * len(self.gone) + halves

    def fill(self, database, tables):
        """A subject's many rows lie scattered, as years of activity leave them."""
        database.create("people", "number integer, id {uuid}", enumerate(self.keys))
        for table in tables:
            serial = "bigserial" if database.engine == "postgres" else "integer"
            database.create(table, f"id {serial} PRIMARY KEY, profile_id {{uuid}}, detail text")
            insert = f"INSERT INTO {table} (profile_id, detail) SELECT id, 'a detail' FROM people"
            if table == BIG_TABLE:
                for _ in range(self.rows_a_subject):
                    database.execute(insert)
            else:
                database.execute(f"{insert} WHERE number % 2 = {int(table[6:]) % 2}")
        database.execute("DROP TABLE people")

    def index(self, database, tables):
        for table in tables:
            database.execute(f"CREATE INDEX {table}_profile ON {table} (profile_id)")

    def load(self, databases):
        """Fills and indexes three databases of a server."""
        for database, tables in zip(databases, DATABASES):
            self.fill(database, tables)
            self.index(database, tables)
        return databases

    def load_with_truth(self, database):
        """All twelve tables in one database, beside their truth."""
        self.fill(database, TABLES)
        self.index(database, TABLES)
        return database.create("profiles", "id {uuid} PRIMARY KEY", self.living)

    def _built(self, name, build):
        path = CACHE / f"{self.subjects}-{name}.db"
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            draft = CACHE / "draft.db"
            draft.unlink(missing_ok=True)
            build(SqliteDatabase(draft))
            draft.rename(path)
        return path

    def _store_file(self, number, indexed):
        tables = DATABASES[number]
        plain = self._built(f"plain-{number}", lambda database: self.fill(database, tables))

        def add_indexes(database):
            shutil.copy(plain, database.path)
            self.index(database, tables)
        return self._built(f"indexed-{number}", add_indexes) if indexed else plain

    def sqlite_stores(self, folder, indexed=True):
        """Fresh copies in WAL mode, written through to the disk."""
        copies = []
        for number in range(len(DATABASES)):
            path = folder / f"store-{number}.db"
            shutil.copy(self._store_file(number, indexed), path)
            with closing(sqlite3.connect(path)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
            copies.append(SqliteDatabase(path))
        os.sync()
        return copies

    def sqlite_truth(self):
        name = f"truth-{self.gone.start}-{self.gone.step}"
        return SqliteDatabase(self._built(name, lambda database: database.create(
            "profiles", "id text PRIMARY KEY", self.living)))
