"""Linked stores for the fault loop: a parent, its uploads, a mailing list and tenants."""
import shutil
from collections import Counter, namedtuple

from .database import SqliteDatabase
from .fault_setup import Ledger, RestorableFiles
from .keys import uuids
from .target_stores import Folder

ANN, BOB = LIVING = uuids(2, "living")
CY, DI, ED = GONE = uuids(3, "gone")
MARK = "hush.hush"  # is in every followed value, and by its dot in no ciphertext

# `link` is a key, an address or a file's name. `value` is what another store may follow.
Row = namedtuple("Row", "store target link value", defaults=[None])
TENANTS = ["north", "south"]
PHOTO, ALBUM = "{key}", "albums/{key}/"


def address(name):
    return f"{MARK}-{name}@example.org"


def photo(owner, name):
    name = f"img/{MARK}-{name}.jpg"
    return Row("app", "photos", owner, name), [Row("uploads", PHOTO, name)]


def album(owner, name, files):
    name = f"{MARK}-{name}"
    return (Row("app", "albums", owner, name),
            [Row("uploads", ALBUM, f"albums/{name}/{file}") for file in files])


def contact(owner, name, invited_to=()):
    return (Row("app", "contacts", owner, address(name)),
            [Row("mail", "subscribers", address(name)),
             *(Row(tenant, "invites", address(name)) for tenant in invited_to)])


def note(owner, tenant):
    return Row(tenant, "notes", owner), []


# Each row that has a key, with the rows that it points to. Cy shares a photo with Ann, and one
# with Di. Ed shares an address with Bob, and has no children of his own.
FAMILIES = [
    photo(ANN, "ann"), photo(ANN, "ours"), photo(CY, "ours"), photo(CY, "cy"), photo(CY, "theirs"),
    photo(DI, "theirs"), album(BOB, "bob", ["1"]), album(DI, "di", ["1", "2"]),
    contact(ANN, "ann", TENANTS), contact(BOB, "home"), contact(ED, "home"),
    contact(CY, "cy", ["south"]), contact(DI, "di"),
    note(ANN, "north"), note(BOB, "south"), note(CY, "north"), note(ED, "north"), note(CY, "south")]
FIRST = {row for parent, children in FAMILIES for row in (parent, *children)}
KEPT = {row for parent, children in FAMILIES if parent.link in LIVING
        for row in (parent, *children)}
DOOMED = FIRST - KEPT


def rows_of(keys):
    """What is these subjects' and nobody else's."""
    return FIRST - {row for parent, children in FAMILIES if parent.link not in keys
                    for row in (parent, *children)}


def catalog_name(row):
    return "tenants" if row.store in TENANTS else row.store


def by_target(rows):
    return Counter(row.target for row in rows)


def follows(table):
    return {"via": {"store": "app", "table": table, "column": "value"}}


class LinkedSetup(RestorableFiles):
    """`app` is the parent and holds the truth; it takes two batches, and scrubs its contacts.
    `uploads` is a Folder or a Bucket. The ledger is in SQLite, and does not exist yet."""

    PATTERN = "**/*.db*"

    def __init__(self, sweep, app, uploads):
        self.sweep = sweep
        self.app = app
        self.uploads = uploads
        (sweep.folder / "tenants").mkdir()
        self.databases = {"app": app, "mail": sweep.sqlite("mail"),
                          **{name: sweep.sqlite(f"tenants/{name}") for name in TENANTS}}
        self.tables = {name: sorted({row.target for row in FIRST if row.store == name})
                       for name in self.databases}
        for name, database in self.databases.items():
            for table in self.tables[name]:
                database.create(table, f"link {'{uuid}' if name == 'app' else 'text'}, value text")
            self._refill(name)
        app.create("profiles", "id {uuid} PRIMARY KEY", LIVING)
        self._write_catalog()
        self._first_files = self.files()

    def _write_catalog(self):
        def table(name, **settings):
            return {"table": name, "column": "link", **settings}

        self.sweep.subject(self.app.truth())
        self.sweep.store("app", self.app.store(
            table("photos"), table("albums"),
            table("contacts", action="scrub", set={"value": None}), batch_subjects=2))
        self.sweep.store("uploads", {**self.uploads.connection, "targets": [
            {"pattern": PHOTO, **follows("photos")}, {"pattern": ALBUM, **follows("albums")}]})
        self.sweep.store("mail", self.databases["mail"].store(
            table("subscribers", **follows("contacts"))))
        self.sweep.store("tenants", {"type": "sqlite", "paths": "tenants/*.db", "targets": [
            table("notes"), table("invites", **follows("contacts"))]})

    def _refill(self, name):
        database = self.databases[name]
        for table in self.tables[name]:
            database.execute(f"DELETE FROM {table}")
            database.insert(table, sorted(row[2:] for row in FIRST if row[:2] == (name, table)))

    def reset(self):
        self._restore_files()
        if self.app.engine != "sqlite":
            self._refill("app")
        self.uploads.add({row.link for row in FIRST if row.store == "uploads"}
                         - set(self.uploads.names()))

    def _readable(self, database):
        """Recovering from a journal is left to the program, so that file is read in a copy."""
        journals = database.engine == "sqlite" and self.files(f"**/{database.path.name}-*")
        if not journals:
            return database
        folder = self.sweep.folder / "copy"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for path in database.path, *journals:
            shutil.copy(path, folder / path.name.replace(".db", ".copy"))
        return SqliteDatabase(folder / database.path.name.replace(".db", ".copy"))

    def read_ledger(self):
        return Ledger(self._readable(SqliteDatabase(self.sweep.ledger_path)))

    def rows(self):
        """All that is left, apart from the contacts that have been scrubbed."""
        rows = [Row("uploads", ALBUM if name.startswith("albums/") else PHOTO, name)
                for name in self.uploads.names()]
        for name, database in self.databases.items():
            rows += [Row(name, *row) for row in self._readable(database).rows(" UNION ALL ".join(
                f"SELECT '{table}', CAST(link AS text), value FROM {table}"
                for table in self.tables[name]))]
        assert by_target(rows)["contacts"] == by_target(FIRST)["contacts"], "a contact was deleted"
        return {row for row in rows if row.value or row.target != "contacts"}

    def empty_albums(self):
        """Such a folder's name is still the subject's data."""
        albums = self.uploads.path.glob("albums/*") if isinstance(self.uploads, Folder) else []
        return {path.name for path in albums if not any(path.iterdir())}
