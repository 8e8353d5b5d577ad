"""The tables and targets of the SQL model, and how a row is stored in them.

In a row, `a` and `b` are tuples of keys; only a list has more than one.
"""
import json
from dataclasses import dataclass, field

COLUMNS = ("id", "high", "low", "a", "b", "zone", "parent", "flag", "name", "note", "heir")
SHAPES = {"plain": {}, "member": {"path": "$.by.id"}, "list": {"path": "$.ids[*]"},
          "pattern": {"pattern": "u%_/{key}"}, "wildcard": {"pattern": "*/{key}/"}}


def halves(number):
    """An id in two columns, neither of which is unique."""
    return number // 4 + 1, number % 4 + 1


@dataclass
class Table:
    name: str
    rows: list = field(default_factory=list)
    parent: "Table" = None
    on_delete: str = None  # None: the reference is not declared
    indexed: list = field(default_factory=list)
    shape: str = "plain"  # of column a
    composite: bool = False  # it refers by (zone, parent) to (high, low)

    def stored_a(self, row):
        key = row["a"][0] if row["a"] else None
        if self.shape == "list":
            return {"ids": list(row["a"]), "n": row["id"]}
        if self.shape == "member":
            return {"by": {"id": key}, "n": row["id"]}
        if key is None or self.shape == "plain":
            return key
        return f"u%_/{key}" if self.shape == "pattern" else f"w{row['id']}/{key}/x/y"

    def stored(self, row):
        """The row's values, with JSON as Python's own."""
        parent = halves(row["parent"])[1] if self.composite and row["parent"] else row["parent"]
        return (row["id"], *halves(row["id"]), self.stored_a(row), *(row["b"] or [None]),
                row["zone"], parent, *(row[column] for column in COLUMNS[7:]))

    def read(self, database):
        rows = database.rows(f"SELECT {', '.join(COLUMNS)} FROM {self.name} ORDER BY id")
        parse = "path" in SHAPES[self.shape] and database.engine != "postgres"
        return [(*row[:3], json.loads(row[3]) if parse else row[3], *row[4:]) for row in rows]

    def reference(self):
        return (f"FOREIGN KEY ({'zone, ' * self.composite}parent) REFERENCES {self.parent.name} "
                f"({'high, low' if self.composite else 'id'}) ON DELETE {self.on_delete}")

    def create(self, engine, key):
        holds_json = "path" in SHAPES[self.shape] and engine == "postgres"
        a_type = key if self.shape == "plain" else \
            ["json", "jsonb"][len(self.indexed) % 2] if holds_json else "text"
        inline = f", {self.reference()}" if self.on_delete and engine != "postgres" else ""
        return [f"CREATE TABLE {self.name} (id integer PRIMARY KEY, high integer, low integer, "
                f"a {a_type}, b {key}, zone integer NOT NULL, parent integer, flag integer, "
                f"name text, note text, heir {key}, UNIQUE (high, low){inline})",
                *(f"CREATE INDEX {self.name}_{column} ON {self.name} ({column})"
                  for column in self.indexed if not (holds_json and column == "a"))]

    def insert(self, database):
        """The references come afterwards, when all their rows exist."""
        def literal(value):
            return database.literal(json.dumps(value) if isinstance(value, dict) else value)

        rows = ", ".join(f"({', '.join(map(literal, self.stored({**row, 'parent': None})))})"
                         for row in self.rows)
        return f"INSERT INTO {self.name} VALUES {rows}", [
            f"UPDATE {self.name} SET parent = {self.stored(row)[6]} WHERE id = {row['id']}"
            for row in self.rows if row["parent"]]


@dataclass(eq=False)
class Target:
    table: Table
    column: str
    action: str
    flag: int | None  # its `where`
    extras: dict = field(default_factory=dict)  # `others`, `dangling` and `review`
    bequeaths: bool = False

    @property
    def via(self):
        return self.column == "parent"

    @property
    def destroys(self):
        return self.action in ("delete", "anonymize", "scrub")

    @property
    def takes_others(self):
        return self.destroys and "others" in self.extras

    def values(self, row):
        """Those that it covers."""
        values = {row["parent"]} - {None} if self.via else set(row[self.column])
        return values if self.flag in (None, row["flag"]) else set()

    def is_done(self, row):
        return self.action == "scrub" and row["note"] == f"s{row['id']}"

    def apply(self, row, keys):
        if self.action == "scrub":
            row["note"] = f"s{row['id']}"
            return
        row["name"] = "gone" if self.action == "anonymize" else row["name"]
        row[self.column] = None if self.via else \
            (row["heir"],) if self.bequeaths and row["heir"] else \
            tuple(key for key in row[self.column] if key not in keys)

    def settings(self):
        settings = {"table": self.table.name, "column": self.column, "action": self.action,
                    **self.extras, **(SHAPES[self.table.shape] if self.column == "a" else {})}
        if self.via:
            settings["via"] = {"table": self.table.parent.name, "column": "id"}
        if self.via and self.table.composite:
            settings["column"], settings["via"]["column"] = ["zone", "parent"], ["high", "low"]
        if self.flag is not None:
            settings["where"] = f"flag = {self.flag} OR flag > 1"
        if self.action == "anonymize":
            settings["set"] = {"name": "gone", **({"b": {"sql": "heir"}} if self.bequeaths else {})}
        if self.action == "scrub":
            settings["set"] = {"note": {"sql": "'s' || id"}}
        if self.action == "retain":
            settings["reason"] = "law"
        return settings
