"""Short ways to write SQL targets, and a cast for small tables."""
from .basic_setup import GONE, LIVING

ALIVE, OTHER = LIVING[:2]
ORPHAN, SECOND_ORPHAN = GONE[:2]


def target(place, action="delete", via=None, **settings):
    """`place` and `via` are written "table.column"."""
    def named(text):
        return dict(zip(("table", "column"), text.split("."), strict=True))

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
