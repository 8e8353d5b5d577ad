"""Random schemas with data, and what the rules say a sweep must leave of them."""
import random
from dataclasses import dataclass, field

from .keys import uuids

COLUMNS = ("id", "a", "b", "parent", "flag", "name")
KEYS = {"uuid": uuids(10, "model"), "integer": list(range(101, 111)),
        "text": ["ann", "Ann", "b'o", 'c"y', "d\\e", "007", "7", "é", "f g", "{h,i}"]}


@dataclass
class Table:
    name: str
    rows: list = field(default_factory=list)
    parent: "Table" = None
    on_delete: str = None  # None: the reference is not declared
    indexed: list = field(default_factory=list)


@dataclass(eq=False)
class Target:
    table: Table
    column: str
    action: str
    flag: int | None  # its `where`

    @property
    def via(self):
        return self.column == "parent"

    def covers(self, row):
        return row[self.column] is not None and self.flag in (None, row["flag"])

    def settings(self):
        settings = {"table": self.table.name, "column": self.column, "action": self.action}
        if self.via:
            settings["via"] = {"table": self.table.parent.name, "column": "id"}
        if self.flag is not None:
            settings["where"] = f"flag = {self.flag} OR flag > 1"
        if self.action == "anonymize":
            settings["set"] = {"name": "gone"}
        if self.action == "retain":
            settings["reason"] = "law"
        return settings


class Case:
    """Tables with two key columns and a reference to a parent, and targets on some of those."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.key_type = self.random.choice(sorted(KEYS))
        keys = self.random.sample(KEYS[self.key_type], 10)
        self.living, self.gone = keys[:3], keys[3:]
        self.tables = [Table(f"t{number}") for number in range(self.random.randint(2, 5))]
        self.targets = []
        for number, table in enumerate(self.tables):
            self._design(table, self.tables[:number + 1])
        for table in self.tables:
            self._fill(table)
        self.random.shuffle(self.targets)

    def _add_target(self, table, column, weights):
        [action] = self.random.choices(["delete", "unlink", "anonymize", "retain"], weights)
        flag = self.random.choice([None, None, 0, 1])
        if not any((other.column, other.flag) == (column, flag) for other in self.on(table)):
            self.targets.append(Target(table, column, action, flag))

    def _design(self, table, earlier):
        chance = self.random.random
        table.parent = self.random.choice(earlier if chance() < 0.7 else self.tables)
        table.on_delete = self.random.choice([None, "CASCADE", "SET NULL", "RESTRICT", "NO ACTION"])
        table.indexed = [column for column in ("a", "b", "parent") if chance() < 0.5]
        for column, likelihood in (("a", 0.8), ("b", 0.35), ("a", 0.1)):
            if chance() < likelihood or not self.targets:
                self._add_target(table, column, [7, 2, 2, 1])
        rooted = any(target.table is table.parent and target.action != "retain"
                     for target in self.targets)
        if rooted and chance() < 0.85:
            self._add_target(table, "parent", [6, 3, 1, 0.5])

    def _fill(self, table):
        def maybe(share, values):
            return self.random.choice(values) if self.random.random() < share else None

        everyone = self.living + self.gone
        table.rows = [{"id": number, "a": maybe(0.55, everyone), "b": maybe(0.2, everyone),
                       "parent": maybe(0.45, range(1, 15)), "flag": self.random.randint(0, 1),
                       "name": "someone"} for number in range(1, 15)]
        # Every target must show a living key, or it would be held as unproven.
        table.rows += [{"id": 20 + flag, "a": self.living[0], "b": self.living[0], "parent": None,
                        "flag": flag, "name": "someone"} for flag in (0, 1)]

    def build(self, database):
        key = {"uuid": database.uuid_type, "integer": "bigint", "text": "text"}[self.key_type]
        script, last = [], []
        for table in self.tables:
            reference = f"REFERENCES {table.parent.name} (id) ON DELETE {table.on_delete}"
            inline = table.on_delete and database.engine != "postgres"
            script.append(f"CREATE TABLE {table.name} (id integer PRIMARY KEY, a {key}, b {key}, "
                          f"parent integer {reference if inline else ''}, flag integer, name text)")
            script += [f"CREATE INDEX {table.name}_{column} ON {table.name} ({column})"
                       for column in table.indexed]
            if table.on_delete and not inline:
                last.append(f"ALTER TABLE {table.name} ADD FOREIGN KEY (parent) {reference}")
        for table in self.tables:
            script.append(f"INSERT INTO {table.name} VALUES " + ", ".join(
                f"({', '.join(database.literal({**row, 'parent': None}[c]) for c in COLUMNS)})"
                for row in table.rows))
            last += [f"UPDATE {table.name} SET parent = {row['parent']} WHERE id = {row['id']}"
                     for row in table.rows if row["parent"]]
        script.append(f"CREATE TABLE profiles (id {key} PRIMARY KEY)")
        database.execute("; ".join(script + last))
        database.insert("profiles", self.living)

    def on(self, table, *actions):
        return [target for target in self.targets
                if target.table is table and (not actions or target.action in actions)]

    def follows(self, child, parent):
        if not child.via or parent.table is not child.table.parent:
            return False
        if child.action == "retain" or parent.action == "delete":
            return True
        others = [other for other in self.on(parent.table) if other is not child]
        return parent is not child and parent.action != "retain" and not any(
            other.action == "delete" or (other.action, parent.action) == ("anonymize", "unlink")
            and other.column != parent.column for other in others)

    def reach(self, subjects):
        """For each target, the ids of the rows that it matches."""
        found = {target: set() for target in self.targets}
        while True:
            before = sum(map(len, found.values()))
            for target in self.targets:
                values = subjects if not target.via else set().union(
                    *(ids for parent, ids in found.items() if self.follows(target, parent)))
                found[target] = {row["id"] for row in target.table.rows
                                 if target.covers(row) and row[target.column] in values}
            if sum(map(len, found.values())) == before:
                return found

    def harms(self, target, row, batch, found):
        """Whether applying the target to the row would touch what is not the batch's to erase."""
        table = target.table
        destroys = target.action in ("delete", "anonymize")
        if any(kept.covers(row) and (target.action == "delete" or target.via and destroys
                                     or kept.column == target.column)
               for kept in self.on(table, "retain")):
            return True
        on_trust = target.via and destroys or target.action == "unlink" and any(
            child.action in ("delete", "anonymize") and self.follows(child, target)
            for child in self.targets)
        keyed = [other for other in self.on(table) if not other.via and other.covers(row)]
        owners = [other for other in keyed if row[other.column] in batch]
        if on_trust and owners != keyed and all(other.action != "delete" for other in owners):
            return True
        return target.action == "delete" and any(
            self.stands_in_the_way(child, other, found) for child in self.tables
            if child.parent is table and child.on_delete
            for other in child.rows if other["parent"] == row["id"])

    def stands_in_the_way(self, table, row, found):
        if any(row["id"] in found[target] and (target.via or target.action == "delete")
               for target in self.on(table, "delete", "unlink", "anonymize")):
            return False
        return table.on_delete != "SET NULL" or any(
            kept.via and kept.covers(row) for kept in self.on(table, "retain"))

    def held(self, batch):
        found = self.reach(batch)
        return {subject for subject in batch for target, ids in self.reach({subject}).items()
                if target.action != "retain" for row in target.table.rows
                if row["id"] in ids and self.harms(target, row, batch, found)}

    def outcome(self):
        """Each table's rows after a sweep, how many were erased, and whether anyone was held."""
        batch = set(self.gone)
        while held := self.held(batch):
            batch -= held
        found = self.reach(batch)
        deleted = {table.name: set().union(*(found[target] for target in self.on(table, "delete")))
                   for table in self.tables}
        erased = sum(map(len, deleted.values()))
        left = {table.name: [] for table in self.tables}
        for table in self.tables:
            for row in (dict(row) for row in table.rows if row["id"] not in deleted[table.name]):
                updates = [target for target in self.on(table, "unlink", "anonymize")
                           if row["id"] in found[target]]
                erased += bool(updates)
                for target in updates:
                    row[target.column] = None
                    row["name"] = "gone" if target.action == "anonymize" else row["name"]
                if table.on_delete == "SET NULL" and row["parent"] in deleted[table.parent.name]:
                    row["parent"] = None
                left[table.name].append(tuple(row[column] for column in COLUMNS))
        return left, erased, batch != set(self.gone)
