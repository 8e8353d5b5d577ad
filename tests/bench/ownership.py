"""What `path`, `pattern` and `dangling` cost, at 100,000 rows and at ten times as many."""
from support.database import SqliteDatabase
from support.postgres import Postgres

from .measure import figure, measure_command, median_of, scratch, sweep_of

ROWS = 100_000
ROWS_A_SUBJECT = 10
REPEATS = 3
PARENTS = {"table": "parents", "column": "id"}

# What row i of subject k holds, the column's type in PostgreSQL, and the target's settings.
SHAPES = {
    "path": ("""'{"by": {"id": ' || k || '}, "n": ' || i || '}'""", "jsonb", {"path": "$.by.id"}),
    "path to a list": ("'[1, ' || k || ', 2]'", "jsonb", {"path": "$[*]", "action": "unlink"}),
    "pattern": ("'people/' || k", "text", {"pattern": "people/{key}"}),
    "pattern with *": ("'people/' || k || '/' || i", "text", {"pattern": "people/{key}/*"}),
    "dangling": ("k", "bigint", {"via": PARENTS, "dangling": "erase"}),
    "dangling text": ("'post-' || k", "text", {"via": PARENTS, "dangling": "erase"}),
}


def fill(database, shape, rows):
    """One subject in a hundred is gone. The swept column has no index, nor has the parents'."""
    value, postgres_type, settings = SHAPES[shape]
    column = postgres_type if database.engine == "postgres" or postgres_type != "jsonb" else "text"
    subjects = rows // ROWS_A_SUBJECT
    numbers = ("(WITH RECURSIVE n (i) AS "
               f"(SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) "
               f"SELECT i, CAST(i AS bigint) * 7919 % {subjects} + 1 AS k FROM n) AS numbers")
    parents = f"INSERT INTO parents SELECT {value}, k FROM (SELECT id AS k FROM users) AS living;"
    database.execute(f"""
        CREATE TABLE users (id bigint PRIMARY KEY);
        CREATE TABLE things (id integer PRIMARY KEY, body {column});
        CREATE TABLE parents (id {column}, owner bigint);
        INSERT INTO users SELECT DISTINCT k FROM {numbers} WHERE k % 100 > 0;
        INSERT INTO things SELECT i, CAST({value} AS {column}) FROM {numbers};
        {parents if "via" in settings else ""} ANALYZE""")


def night(database, shape, rows):
    fill(database, shape, rows)
    with sweep_of([], database.truth("users")) as sweep:
        sweep.catalog["subjects"]["profile"]["key"] = "integer"
        sweep.store("app", database.store({"table": "things", "column": "body", **SHAPES[shape][2]},
                                          {"table": "parents", "column": "owner"}))
        measured = measure_command(sweep, "run", "--json")
    measured.result.expect(0, state="verified", rows=rows // 100)
    database.execute("DROP TABLE users; DROP TABLE things; DROP TABLE parents")
    return measured


def compare(database, shape):
    before = figure(f"{database.engine}, {shape}",
                    median_of(REPEATS, lambda: night(database, shape, ROWS).seconds), "s")
    nights = [night(database, shape, 10 * ROWS) for _ in range(REPEATS)]
    after = figure("  ten times the rows", sorted(one.seconds for one in nights)[REPEATS // 2], "s")
    figure("  times the time", after / before, most=12)
    figure("  peak memory", max(one.megabytes for one in nights), "MB", most=64)


def ownership():
    """SQLite and PostgreSQL, 100,000 rows and a million: path, pattern and dangling"""
    with scratch() as folder, Postgres() as server:
        for database in SqliteDatabase(folder / "app.db"), server.new_database():
            for shape in SHAPES:
                compare(database, shape)
