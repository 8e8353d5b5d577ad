"""Short ways to write SQL targets, and a cast for small tables."""
from .basic_setup import GONE, LIVING

ALIVE, OTHER = LIVING[:2]
ORPHAN, SECOND_ORPHAN = GONE[:2]


def target(place, action="delete", via=None, **settings):
    """`place` and `via` are written "table.column", or "table.first,second"."""
    def named(text):
        table, column = text.split(".")
        return {"table": table, "column": column.split(",") if "," in column else column}

    if action == "retain":
        settings.setdefault("reason", "tax records")
    return {**named(place), "action": action, **({"via": named(via)} if via else {}), **settings}


def run_on(sweep, database, *targets, arguments=(), **settings):
    """Makes the database store "app", and runs."""
    return sweep.store("app", database.store(*targets, **settings)).run(*arguments)


def ids(database, table):
    return database.column(f"SELECT id FROM {table} ORDER BY id")


def rows_by_target(result):
    return [entry["rows"] for entry in result.json["targets"]]


def with_users(sweep, database, key="integer", living=range(1, 10), **settings):
    """Makes a table of the database the only truth, and gives the database."""
    column = "bigint" if key == "integer" else "text"
    database.create("users", f"id {column} PRIMARY KEY").insert("users", living)
    sweep.catalog["subjects"].clear()
    sweep.subject(database.truth("users"), "user", key, **settings)
    return database
