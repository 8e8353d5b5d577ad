"""A parent database whose rows point into another store."""
from .tables import target, with_users
from .target_stores import Folder

LIVING = range(1, 21)
ORPHAN, SECOND_ORPHAN = 31, 32
PHOTOS = target("photos.user_id")
ROWS = [(ORPHAN, "a"), (SECOND_ORPHAN, "b")]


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


def with_media(sweep, tmp_path):
    """Store "uploads", which follows the photos into a folder."""
    folder = Folder(tmp_path / "media")
    folder.add(["a", "b", "p1"])
    sweep.store("uploads", {**folder.connection, "retries": 0,
                            "targets": [{"pattern": "{key}", "via": pointer("photos.path")}]})
    return folder


def uploads(sweep):
    return sweep.catalog["stores"]["uploads"]


def mailing_list(sweep, database, rows, **settings):
    database.create("subscribers", "email text", rows)
    sweep.store("mail", database.store(
        {**target("subscribers.email"), "via": pointer("photos.path"), **settings}))
    return database
