"""A parent database whose rows point into another store."""
from .tables import target, with_users

LIVING = range(1, 21)
ORPHAN, SECOND_ORPHAN = 31, 32


def pointer(place, store="app", sql=None):
    """A `via` to "table.column" in another store."""
    table, column = place.split(".")
    return {"store": store, "table": table, "column": {"sql": sql} if sql else column}


def with_photos(sweep, database, rows, *targets, **settings):
    """The truth and store "app". Each living user N has the photo pN, beside `rows`."""
    with_users(sweep, database, living=LIVING).create(
        "photos", f"user_id bigint, path {settings.pop('path_type', 'text')}",
        [*((user, f"p{user}") for user in LIVING), *rows])
    sweep.store("app", database.store(*targets or [target("photos.user_id")], **settings))
    return database


def owners(database, table="photos"):
    """The subjects who have rows there, but for the living."""
    return database.values(table, "user_id") - set(LIVING)
