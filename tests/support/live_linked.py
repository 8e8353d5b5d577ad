"""A random catalog of linked stores, and what docs/across.md says of it, in plain Python."""
from collections import namedtuple

MARK = "hush.hush"  # is in every followed value, and by its dot in no ciphertext
FILES = "uploads"

# `place` is a database, or FILES. `link` is a key, an address or a file's name; that of an empty
# folder ends in a slash. `value` is the pointer.
Row = namedtuple("Row", "place table uid link value")
# What a table's `link` and `value` are.
Table = namedtuple("Table", "store link value")
TABLES = {"photos": Table("app", "key", "file"),
          "albums": Table("app", "key", "folder"),
          "contacts": Table("app", "key", "address"),
          "subscribers": Table("mail", "address", "file"),
          "notes": Table("tenants", "key", "file"),
          "invites": Table("tenants", "address", "file")}
PATTERNS = {"file": "{key}", "folder": "{key}/"}


def file_row(name):
    return Row(FILES, FILES, None, name, None)


def key_of(row):
    return int(row.link) if row.table != FILES and TABLES[row.table].link == "key" else None


def tidy(path):
    return path.removeprefix("./")


def is_within(name, folder):
    return f"{name}/".startswith(f"{folder}/")


class Catalog:
    """Addresses lead from "app" to "mail" and "tenants", and names from all three to FILES."""

    def __init__(self, chance):
        self.parents = {table for table in TABLES if chance.random() < 0.7}
        self.parents |= {"contacts", chance.choice(["photos", "albums", "subscribers"])}
        self.actions = {
            table: chance.choice(["delete", "delete", "scrub", "lookup"])
            if table in self.parents else "delete" for table in TABLES}
        self.batch_subjects = {store: chance.choice([1, 2, 100])
                               for store in ("app", "mail", "tenants", FILES)}

    def _target(self, table):
        target = {"table": table, "column": "link", "action": self.actions[table]}
        if target["action"] == "scrub":
            target["set"] = {"value": None}
        return target if TABLES[table].link == "key" else {**target, **self._via("contacts")}

    def _via(self, table):
        return {"via": {"store": TABLES[table].store, "table": table, "column": "value"}}

    def store(self, name):
        """Without its connection."""
        targets = [self._target(table) for table in TABLES if TABLES[table].store == name] or [
            {"pattern": PATTERNS[TABLES[table].value], **self._via(table)}
            for table in sorted(self.parents - {"contacts"})]
        return {"targets": targets, "batch_subjects": self.batch_subjects[name]}

    def is_erasable(self, row):
        action = self.actions.get(row.table, "delete")
        return action == "delete" or action == "scrub" and row.value is not None

    def points(self, row):
        return row.table in self.parents and row.value is not None

    def children(self, pointer, rows):
        kind = TABLES[pointer.table].value
        if kind == "address":
            return {row for row in rows if row.link == pointer.value}
        name = tidy(pointer.value)
        return {row for row in rows if row.table == FILES
                and (is_within(row.link, name) if kind == "folder" else row.link == name)}

    def holds(self, holder, pointer):
        """Whether the one's value spares the other's."""
        kinds = TABLES[holder.table].value, TABLES[pointer.table].value
        if "address" in kinds:
            return holder.value.lower() == pointer.value.lower()
        held, name = tidy(holder.value), tidy(pointer.value)
        return held == name or kinds[0] == "folder" and is_within(name, held) \
            or kinds[1] == "folder" and is_within(held, name)

    def follow(self, start, rows, holders=()):
        """`start`, and all that it leads to among `rows`, but for what other `holders` spare."""
        reached = set(start)
        for kinds in {"address"}, PATTERNS:
            staying = [row for row in set(holders) - reached if self.points(row)]
            for pointer in list(reached):
                if self.points(pointer) and TABLES[pointer.table].value in kinds \
                        and not any(self.holds(holder, pointer) for holder in staying):
                    reached |= self.children(pointer, rows)
        return reached

    def data_of(self, keys, rows, holders=()):
        return self.follow({row for row in rows if key_of(row) in keys}, rows, holders)
