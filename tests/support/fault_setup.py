"""The databases of the fault loop, which can be put back as they were and read after a crash."""
import json
import shutil
from collections import Counter

from .database import SqliteDatabase
from .keys import uuids
from .postgres import PostgresDatabase

LIVING = uuids(6, "living")
GONE = uuids(3, "gone")
EVERYONE = list(enumerate(LIVING + GONE, 1))
LEDGER_TABLES = ["cron_idempotency_claims", "evidence", "tombstones", "survivors", "facts", "marks",
                 "requests", "leases"]

# A row is (id, link, note), and its id is its owner's number.
APP = {
    "reservations": {},
    "notes": {"via": {"table": "reservations", "column": "id"}},
    "reviews": {"action": "anonymize", "set": {"note": "former guest"}},
    "invoices": {"action": "retain", "reason": "tax records"},
}
SIDE = {"activity": {}}


def first_rows(tables):
    return {(table, number, str(number) if "via" in target else key, f"{table} of {number}")
            for table, target in tables.items() for number, key in EVERYONE}


def rows_without(tables, keys):
    """What should be left once these subjects are erased."""
    numbers = {number for number, key in EVERYONE if key in keys}
    left = set()
    for row in first_rows(tables):
        action = tables[row[0]].get("action")
        if row[1] not in numbers or action == "retain":
            left.add(row)
        elif action == "anonymize":
            left.add((*row[:2], None, "former guest"))
    return left


def read_rows(database, tables):
    return set(database.rows(" UNION ALL ".join(
        f"SELECT '{table}', id, CAST(link AS text), note FROM {table}" for table in tables)))


def refill(database, tables):
    script = [f"DELETE FROM {table}" for table in reversed(tables)]
    for table in tables:
        values = ",".join(f"({number}, '{link}', '{note}')"
                          for name, number, link, note in sorted(first_rows(tables))
                          if name == table)
        script.append(f"INSERT INTO {table} VALUES {values}")
    database.execute(";".join(script))


def new_store(database, tables, **settings):
    for table, target in tables.items():
        link = "integer REFERENCES reservations (id)" if "via" in target else "{uuid}"
        database.create(table, f"id integer PRIMARY KEY, link {link}, note text")
    refill(database, tables)
    return database.store(*({"table": table, "column": "link", **target}
                            for table, target in tables.items()), **settings)


class KeptConnection(PostgresDatabase):
    """A new connection for each query would take most of the loop's time."""

    def __init__(self, database):
        super().__init__(database.server, database.name)
        self._cursor = self.connect().cursor()

    def _query(self, sql):
        self._cursor.execute(sql)
        return self._cursor.fetchall() if self._cursor.description else []


class Ledger:
    """What a ledger holds, table by table. One that is not there yet holds nothing."""

    def __init__(self, database):
        tables = database.column("SELECT name FROM sqlite_master" if database.engine == "sqlite"
                                 else "SELECT tablename FROM pg_tables")
        self._rows = database.rows if "evidence" in tables else lambda sql: []
        entries = self._rows("SELECT seq, kind, state, closes, body FROM evidence")
        self.outcomes = [json.loads(body) for _, kind, _, _, body in entries if kind == "outcome"]
        self.open_intents = ({seq for seq, kind, *_ in entries if kind == "intent"}
                             - {closes for *_, closes, _ in entries})
        self.run_states = [state for _, kind, state, *_ in entries if kind == "run"]

    def column(self, sql):
        return [row[0] for row in self._rows(sql)]

    @property
    def subjects(self):
        return sum(outcome["new_subjects"] for outcome in self.outcomes)

    @property
    def rows_by_target(self):
        rows = Counter()
        for outcome in self.outcomes:
            rows.update({target["target"]: target["rows"] for target in outcome["targets"]})
        return rows

    @property
    def text(self):
        return repr([self._rows(f"SELECT * FROM {table}") for table in LEDGER_TABLES])


class RestorableFiles:
    """The SQLite files in the folder of `sweep`, which go back to `_first_files`."""

    PATTERN = "*.db*"

    def files(self, pattern=None):
        return {path: path.read_bytes()
                for path in self.sweep.folder.glob(pattern or self.PATTERN)}

    def _restore_files(self):
        for path in self.files():
            path.unlink()
        for path, content in self._first_files.items():
            path.write_bytes(content)


class FaultSetup(RestorableFiles):
    """Store "app" takes two batches, with a target of each sort. Store "side" is SQLite in WAL
    mode. The ledger is in `ledger`, or in SQLite if that is None, and does not exist yet."""

    def __init__(self, sweep, truth, app, ledger):
        self.sweep = sweep
        self.app = app
        self.side = sweep.sqlite("side")
        self.ledger = ledger
        self.side.execute("PRAGMA journal_mode = WAL")
        sweep.subject(truth)
        sweep.store("app", new_store(app, APP, batch_subjects=2))
        sweep.store("side", new_store(self.side, SIDE))
        if ledger:
            sweep.catalog["ledger"] = {**ledger.connection, "secret": "the ledger's own secret"}
        self._first_files = self.files()

    def reset(self):
        self._restore_files()
        if self.app.engine != "sqlite":
            refill(self.app, APP)
        if self.ledger:
            self.ledger.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")

    def _readable(self, database):
        """A copy of a SQLite file, so that recovering from its journal is left to the program."""
        if database.engine != "sqlite":
            return database
        return self._copy(database.path)

    def _copy(self, path):
        folder = self.sweep.folder / f"copy-of-{path.stem}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for source, content in self.files(f"{path.name}*").items():
            (folder / source.name).write_bytes(content)
        return SqliteDatabase(folder / path.name)

    def read_ledger(self):
        return Ledger(self.ledger or self._copy(self.sweep.ledger_path))

    def erased(self):
        """Who is erased in each store. Fails unless every other row is exactly as it was."""
        erased = {}
        for name, database, tables in ("app", self.app, APP), ("side", self.side, SIDE):
            rows = read_rows(self._readable(database), tables)
            lost = {row[1] for row in first_rows(tables) - rows}
            erased[name] = {key for number, key in EVERYONE if number in lost}
            assert not erased[name] & set(LIVING), f"{name} lost a living subject's row"
            assert rows == rows_without(tables, erased[name]), f"{name} has half a subject"
        return erased
