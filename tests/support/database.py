"""One way to fill and read a SQLite, PostgreSQL or D1 database."""
import sqlite3
from contextlib import closing

STATEMENT_BYTES = 90_000  # D1 takes 100,000


class Database:
    """Subclasses give `engine`, `connection` (the catalog's settings), `execute` and `_query`."""

    uuid_type = "text"

    def execute(self, script):
        """Runs one or more statements, with foreign keys on."""
        raise NotImplementedError

    def _query(self, sql):
        raise NotImplementedError

    def literal(self, value):
        if value is None:
            return "NULL"
        if isinstance(value, bytes):
            return f"x'{value.hex()}'"
        if isinstance(value, str):
            return "'" + value.replace("'", "''") + "'"
        return repr(value)

    def rows(self, sql, *values):
        """The result as a list of tuples. Each `?` stands for one of `values`."""
        parts = sql.split("?", len(values))
        literals = [*map(self.literal, values), ""]
        return self._query("".join(part + text for part, text in zip(parts, literals, strict=True)))

    def column(self, sql, *values):
        return [row[0] for row in self.rows(sql, *values)]

    def count(self, table, where="1 = 1"):
        return self.column(f"SELECT count(*) FROM {table} WHERE {where}")[0]

    def values(self, table, column="profile_id"):
        """The set of values in a column."""
        return set(self.column(f"SELECT {column} FROM {table}"))

    def insert(self, table, rows):
        """`table` may name columns, as in "t(a, b)". A row is a tuple or a single value."""
        chunks = [[]]
        size = 0
        for row in rows:
            text = ",".join(map(self.literal, row if isinstance(row, tuple) else (row,)))
            size += len(text.encode()) + 3
            if size > STATEMENT_BYTES:
                chunks.append([])
                size = len(text.encode())
            chunks[-1].append(f"({text})")
        for chunk in filter(None, chunks):
            self.execute(f"INSERT INTO {table} VALUES {','.join(chunk)}")

    def create(self, table, columns, rows=()):
        """Creates and fills a table. `{uuid}` in `columns` is this engine's type for a uuid."""
        self.execute(f"CREATE TABLE {table} ({columns.replace('{uuid}', self.uuid_type)})")
        self.insert(table, rows)
        return self

    def store(self, *targets, **settings):
        """This database as a catalog store. A string target is a table with `profile_id`."""
        targets = [{"table": target, "column": "profile_id"} if isinstance(target, str) else target
                   for target in targets]
        return {**self.connection, "targets": targets, **settings}

    def truth(self, table="profiles", column="id", **settings):
        """This database as a catalog truth."""
        return {**self.connection, "table": table, "column": column, **settings}


class SqliteDatabase(Database):
    engine = "sqlite"

    def __init__(self, path):
        self.path = path
        self.connection = {"type": "sqlite", "path": str(path)}
        path.touch()

    def connect(self):
        """A connection in autocommit mode, for tests that hold a lock."""
        connection = sqlite3.connect(self.path, timeout=30, isolation_level=None,
                                     check_same_thread=False)
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF")
        return connection

    def execute(self, script):
        with closing(self.connect()) as connection:
            connection.executescript(script)

    def _query(self, sql):
        with closing(self.connect()) as connection:
            return connection.execute(sql).fetchall()
