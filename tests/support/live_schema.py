"""Random schemas and catalogs for the live model, and what their targets match, in plain Python.

A state is {table: {uid: row}}. A row's `uid` is never used twice; its `id` and its keys are.
A subject is a key or a Dangling value. A link is a child table and a value of its reference.
"""
import json
import re
from collections import namedtuple
from dataclasses import dataclass, field

Row = namedtuple("Row", "uid id a b parent flag name zone note heir")
Dangling = namedtuple("Dangling", "target value")
EVERYONE = range(11, 21)
ANCHOR = 11  # this user and the rows with the ids 1 and 2 never change, so every target is trusted
LAST = 20  # the only key outside MATCH
MATCH = "1*"
# How a key column is stored: its settings, and the text around the key.
SHAPES = {"plain": ({}, "%s"),
          "member": ({"path": "$.by.id"}, '{"n":12,"by":{"id":%s}}'),
          "list": ({"path": "$.ids[*]"}, '{"n":12,"ids":%s}'),
          "pattern": ({"pattern": "u/{key}"}, "u/%s"),
          "wildcard": ({"pattern": "*/{key}/"}, "w/%s/x")}


def absent(state):
    return set(EVERYONE) - {row.id for row in state["users"].values() if row.flag != 0}


def keys(value):
    """A list of keys is a tuple, or None if it is empty."""
    return () if value is None else value if isinstance(value, tuple) else (value,)


@dataclass(eq=False)
class Table:
    name: str
    parent: "Table" = field(default=None, repr=False)
    on_delete: str = None  # None: the reference is not declared
    id_type: str = ""
    shapes: dict = field(default_factory=dict)  # by column; only `b` can be a list
    composite: bool = False  # it refers by (zone, parent) to (zone, id)
    unique_in_zone: bool = False
    engine: str = None

    def shape(self, column):
        return self.shapes.get(column, "plain")

    def _type(self, column):
        if self.engine == "postgres" and "path" in SHAPES[self.shape(column)][0]:
            return "jsonb" if column == "a" else "json"  # json can have no index
        return "integer" if self.shape(column) == "plain" else "text"

    def definition(self):
        zone = "zone, " * self.composite
        reference = (f", FOREIGN KEY ({zone}parent) REFERENCES {self.parent.name} ({zone}id) "
                     f"ON DELETE {self.on_delete}") if self.on_delete else ""
        return (f"CREATE TABLE {self.name} (uid integer, id integer {self.id_type}, "
                f"a {self._type('a')}, b {self._type('b')}, parent integer, flag integer, "
                "name integer, zone integer NOT NULL DEFAULT 1, note integer, heir integer"
                f"{', UNIQUE (zone, id)' * self.unique_in_zone}{reference})")

    def literal(self, column, value):
        shape = self.shape(column)
        if shape == "plain":
            return str(value)
        return "'" + SHAPES[shape][1] % json.dumps(keys(value) if shape == "list" else value) + "'"

    def parse(self, column, text):
        """Fails if anything around the key has changed."""
        shape = self.shape(column)
        if not text or shape == "plain":
            return int(text) if text else None
        settings, form = SHAPES[shape]
        if "pattern" in settings:
            return int(re.fullmatch(form % r"(\d+)", text)[1])
        stored = json.loads(text)
        value = stored["ids"] if shape == "list" else stored["by"]["id"]
        assert stored == json.loads(form % json.dumps(value)), f"{self.name} was garbled: {text}"
        return tuple(value) or None if shape == "list" else value

    def owner_sql(self, alias):
        if self.shape("a") == "member":
            return f"CAST({alias}.a -> 'by' ->> 'id' AS integer)" if self.engine == "postgres" \
                else f"json_extract({alias}.a, '$.by.id')"
        return f"{alias}.a" if self.shape("a") == "plain" \
            else f"CAST(substr({alias}.a, 3, 2) AS integer)"

    def refers_to(self, row):
        return (row.zone, row.parent) if self.composite else row.parent

    def id_of(self, parent):
        return (parent.zone, parent.id) if self.composite else parent.id

    def lacks_parent(self, value, state):
        return not any(self.id_of(row) == value for row in state[self.parent.name].values())


@dataclass
class Where:
    """True for the anchors. `other` is the table that it reads."""

    sort: str
    other: Table

    def sql(self, table):
        return "id <= 2 OR " + {
            "flag": "flag = 1",
            "referred": "EXISTS (SELECT 1 FROM {0} o WHERE o.parent = {1}.id)",
            "alone": "NOT EXISTS (SELECT 1 FROM {0} o WHERE o.parent = {1}.id)",
            "active": "EXISTS (SELECT 1 FROM {0} o WHERE {2} = {3})",
        }[self.sort].format(self.other.name, table.name, self.other.owner_sql("o"),
                            table.owner_sql(table.name))

    def holds(self, row, state):
        others = state[self.other.name].values()
        if row.id <= 2 or self.sort == "flag":
            return row.id <= 2 or row.flag == 1
        if self.sort == "active":
            return row.a is not None and any(other.a == row.a for other in others)
        return any(other.parent == row.id for other in others) == (self.sort == "referred")


@dataclass(eq=False)
class Target:
    table: Table
    column: str
    action: str
    where: Where | None
    extras: dict = field(default_factory=dict)  # `others`, `dangling` and `review`
    bequeaths: bool = False

    @property
    def via(self):
        return self.column == "parent"

    @property
    def destroys(self):
        return self.action in ("delete", "anonymize", "scrub")

    @property
    def erases_dangling(self):
        return self.extras.get("dangling") == "erase" and self.action != "retain" \
            and "review" not in self.extras

    def is_done(self, row):
        return self.action == "scrub" and row.note == row.uid

    def has_left(self, row, subject):
        """Whether a row that it matched, and that is still there, shows its action."""
        if self.action == "scrub":
            return self.is_done(row)
        value = getattr(row, self.column)
        if self.table.shape(self.column) == "list":
            return subject not in keys(value)
        return value != subject and value == row.heir if self.bequeaths else value is None

    def covers(self, row, state):
        return getattr(row, self.column) is not None and (
            not self.where or self.where.holds(row, state))

    def settings(self):
        heir = {self.column: {"sql": "heir"}} if self.bequeaths else {}
        by_action = {"anonymize": {"set": {"name": 0, **heir}}, "retain": {"reason": "law"},
                     "scrub": {"set": {"note": {"sql": "uid"}}}}
        settings = {"table": self.table.name, "column": self.column, "action": self.action,
                    **by_action.get(self.action, {}), **self.extras,
                    **SHAPES[self.table.shape(self.column)][0],
                    **({"where": self.where.sql(self.table)} if self.where else {})}
        if self.via:
            settings["via"] = {"table": self.table.parent.name, "column": "id"}
        if self.via and self.table.composite:
            settings["column"], settings["via"]["column"] = ["zone", "parent"], ["zone", "id"]
        return settings


class Schema:
    def __init__(self, random, engine):
        self.match = random.random() < 0.25
        self.judged = set(EVERYONE) - ({LAST} if self.match else set())
        self.tables = []
        for number in range(random.randint(2, 4)):
            table = Table(f"t{number}", engine=engine)
            self.tables.append(table)
            table.parent = random.choice(self.tables[:-1] * 3 + [table])
            table.on_delete = random.choice([None, None, "CASCADE", "SET NULL", "NO ACTION"])
            table.composite = table.on_delete != "SET NULL" and random.random() < 0.25
            table.parent.unique_in_zone |= table.composite and bool(table.on_delete)
            table.shapes = {
                "a": random.choice(["plain"] * 5 + ["member", "member", "pattern", "wildcard"]),
                "b": random.choice(["plain", "plain", "list"])}
        for table in self.tables:
            referred = table is self.tables[0] or any(
                other.parent is table and other.on_delete for other in self.tables)
            table.id_type = random.choice(["PRIMARY KEY", "UNIQUE"] + [""] * 2 * (not referred))
        self.audit = Table("audit")
        self.targets = [Target(self.audit, "a", "delete", None)]
        for table in self.tables:
            self._add_targets(table, random)
        random.shuffle(self.targets)

    def _add_targets(self, table, random):
        def add(column, weights):
            [action] = random.choices(["delete", "unlink", "anonymize", "scrub", "retain"], weights)
            where = Where(random.choice(["flag", "referred", "alone", "active"]),
                          random.choice(self.tables))
            target = Target(table, column, action, where if random.random() < 0.4 else None)
            target.bequeaths = action == "anonymize" and not target.via \
                and table.shape(column) == "plain" and random.random() < 0.7
            if target.via and target.destroys and random.random() < 0.5:
                target.extras["others"] = "include"
            if target.via and action != "retain" \
                    and random.random() < (0.2 if table.on_delete else 0.7):
                target.extras["dangling"] = "erase"
            if action != "retain" and random.random() < 0.03:
                target.extras["review"] = "Is it?"
            self.targets.append(target)

        if table.parent is table or random.random() < 0.75:
            add("a", [10, 1, 1.5, 1.5, 0 if table.parent is table else 1])
        if random.random() < 0.35:
            add("b", [0, 6, 1, 1, 0.5] if table.shape("b") == "list" else [3, 5, 3, 1, 0.5])
        if self.on(table.parent, "delete") and random.random() < 0.9:
            add("parent", [6, 3, 1, 0.7, 0.2])

    def on(self, table, *actions):
        return [target for target in self.targets
                if target.table is table and (not actions or target.action in actions)]

    def dangling(self, state):
        return {Dangling(target, value) for target in self.targets if target.erases_dangling
                for value in {target.table.refers_to(row)
                              for row in state[target.table.name].values() if row.parent}
                if target.table.lacks_parent(value, state)}

    def links(self, table, row):
        return {(child, child.id_of(row)) for child in self.tables if child.parent is table}

    def _own_rows(self, state, subject):
        if not isinstance(subject, Dangling):
            return {(target, row.uid) for target in self.targets if not target.via
                    for row in state[target.table.name].values()
                    if subject in keys(getattr(row, target.column))}
        table = subject.target.table
        return {(subject.target, row.uid) for row in state[table.name].values()
                if table.refers_to(row) == subject.value
                and table.lacks_parent(subject.value, state)
                and not any(kept.covers(row, state) for kept in self.on(table, "retain"))}

    def reach(self, state, subject, erased_parents=()):
        """{(target, uid)} for what the erasing targets match of a subject.

        `erased_parents` are links whose children are still the subject's.
        """
        own = self._own_rows(state, subject)
        parents = set(erased_parents)
        while True:
            children = {(target, row.uid) for target in self.targets if target.via and parents
                        for row in state[target.table.name].values()
                        if (target.table, target.table.refers_to(row)) in parents}
            found = {(target, uid) for target, uid in own | children if target.action != "retain"
                     and target.covers(row := state[target.table.name][uid], state)
                     and not target.is_done(row)}
            more = {link for target, uid in found if target.action == "delete"
                    for link in self.links(target.table, state[target.table.name][uid])}
            if more <= parents:
                return found
            parents |= more
