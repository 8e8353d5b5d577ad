"""Random schemas and catalogs for the live model, and what their targets match, in plain Python.

A state is {table: {uid: row}}. A row's `uid` is never used twice; its `id` and its keys are.
"""
from collections import namedtuple
from dataclasses import dataclass

Row = namedtuple("Row", "uid id a b parent flag name")
ANCHOR = 1  # this user and the rows with the ids 1 and 2 never change, so every target is trusted
USERS = 10
EVERYONE = range(1, USERS + 1)


def absent(state):
    return set(EVERYONE) - {row.id for row in state["users"].values() if row.flag != 0}


@dataclass(eq=False)
class Table:
    name: str
    parent: "Table" = None
    on_delete: str = None  # None: the reference is not declared
    id_type: str = ""

    def definition(self):
        reference = f"REFERENCES {self.parent.name} (id) ON DELETE {self.on_delete}" \
            if self.on_delete else ""
        return (f"CREATE TABLE {self.name} (uid integer, id integer {self.id_type}, a integer, "
                f"b integer, parent integer {reference}, flag integer, name integer)")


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
            "active": "EXISTS (SELECT 1 FROM {0} o WHERE o.a = {1}.a)",
        }[self.sort].format(self.other.name, table.name)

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

    @property
    def via(self):
        return self.column == "parent"

    def covers(self, row, state):
        return getattr(row, self.column) is not None and (
            not self.where or self.where.holds(row, state))

    def settings(self):
        extras = {"anonymize": {"set": {"name": 0}}, "retain": {"reason": "law"}}
        return {"table": self.table.name, "column": self.column, "action": self.action,
                **extras.get(self.action, {}),
                **({"via": {"table": self.table.parent.name, "column": "id"}} if self.via else {}),
                **({"where": self.where.sql(self.table)} if self.where else {})}


class Schema:
    def __init__(self, random):
        self.tables = []
        for number in range(random.randint(2, 4)):
            table = Table(f"t{number}")
            self.tables.append(table)
            table.parent = random.choice(self.tables[:-1] * 3 + [table])
            table.on_delete = random.choice([None, None, "CASCADE", "SET NULL", "NO ACTION"])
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
            [action] = random.choices(["delete", "unlink", "anonymize", "retain"], weights)
            where = Where(random.choice(["flag", "referred", "alone", "active"]),
                          random.choice(self.tables))
            self.targets.append(Target(table, column, action, where if random.random() < 0.4
                                       else None))

        if table.parent is table or random.random() < 0.75:
            add("a", [9, 1, 1, 0 if table.parent is table else 1])
        if random.random() < 0.25:
            add("b", [3, 6, 1, 0.5])
        if self.on(table.parent, "delete") and random.random() < 0.9:
            add("parent", [6, 3, 1, 0.2])

    def on(self, table, *actions):
        return [target for target in self.targets
                if target.table is table and (not actions or target.action in actions)]

    def reach(self, state, subject, erased_parents=()):
        """{(target, uid)} for what the erasing targets match of a subject.

        `erased_parents` are (table, id) whose children are still the subject's.
        """
        parents = set(erased_parents)
        while True:
            found = {(target, row.uid) for target in self.targets if target.action != "retain"
                     for row in state[target.table.name].values()
                     if ((target.table.parent, row.parent) in parents if target.via
                         else getattr(row, target.column) == subject)
                     and target.covers(row, state)}
            more = {(target.table, state[target.table.name][uid].id) for target, uid in found
                    if target.action == "delete"}
            if more <= parents:
                return found
            parents |= more
