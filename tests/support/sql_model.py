"""Random schemas with data, and what the rules say a sweep must leave of them.

A subject is a key or, for a dangling value, a pair of its target and that value.
"""
import itertools
import os
import random
from dataclasses import dataclass

from .keys import uuids
from .model_tables import SHAPES, Table, Target, halves

KEYS = {"uuid": uuids(10, "model"), "integer": list(range(101, 111)),
        "text": ["ann", "Ann", "b'o", 'c"y', "d\\e", "007", "7", "é%", "f_ g", "{h,i}"]}
ACTIONS = ["delete", "unlink", "anonymize", "scrub", "retain"]
SEEDS = int(os.environ.get("MODEL_SEEDS", 60))
CASES = [*(("sqlite", seed) for seed in range(SEEDS)),
         *(("postgres", -seed) for seed in range(1, SEEDS // 3)),
         *(("d1", SEEDS + seed) for seed in range(SEEDS // 6))]


@dataclass
class Outcome:
    left: dict  # each table's rows, as stored
    erased: int
    others: int
    dangling: int
    held: bool


class Case:
    """Tables with two key columns and a reference to a parent, and targets on some of those."""

    def __init__(self, seed, rows=14, gone=7):
        self.size = rows
        self.random = random.Random(seed)
        self.key_type = self.random.choice(sorted(KEYS))
        keys = self.random.sample(KEYS[self.key_type], 10)
        self.living, self.gone = keys[:3], keys[3:3 + gone]
        self.mark = self.random.choice([""] * 6 + [str(keys[0])[1:2]])  # that `match` asks for
        self.tables = [Table(f"t{number}") for number in range(self.random.randint(2, 5))]
        self.targets = []
        for number, table in enumerate(self.tables):
            self._design(table, self.tables[:number + 1])
        for table in self.tables:
            self._fill(table)
        self.random.shuffle(self.targets)

    def _add_target(self, table, column, weights):
        chance = self.random.random
        listed = column == "a" and table.shape == "list"
        [action] = self.random.choices(ACTIONS, [0, 6, *weights[2:]] if listed else weights)
        target = Target(table, column, action, self.random.choice([None, None, 0, 1]),
                        bequeaths=(column, action) == ("b", "anonymize") and chance() < 0.7)
        if target.via and chance() < 0.45:
            target.extras["others"] = "include"
        if target.via and chance() < 0.7:
            target.extras["dangling"] = self.random.choice(["warn", "erase", "erase"])
        if chance() < 0.03:
            target.extras["review"] = "Is it?"
        if not any((other.column, other.flag) == (column, target.flag) for other in self.on(table)):
            self.targets.append(target)

    def _design(self, table, earlier):
        chance = self.random.random
        table.parent = self.random.choice(earlier if chance() < 0.7 else self.tables)
        table.on_delete = self.random.choice(
            [None, None, "CASCADE", "SET NULL", "RESTRICT", "NO ACTION"])
        table.composite = table.on_delete != "SET NULL" and chance() < 0.3
        table.shape = self.random.choice(["plain"] * 2 + sorted(SHAPES))
        table.indexed = [column for column in ("a", "b", "zone", "parent") if chance() < 0.5]
        for column, likelihood in (("a", 0.8), ("b", 0.35), ("a", 0.1)):
            if chance() < likelihood or not self.targets:
                self._add_target(table, column, [7, 2, 5 if column == "b" else 2, 2, 1])
        rooted = any(target.table is table.parent and target.action != "retain"
                     for target in self.targets)
        if rooted and chance() < 0.85:
            self._add_target(table, "parent", [6, 3, 1, 0.5, 0.5])

    def _fill(self, table):
        def maybe(share, values):
            return self.random.choice(values) if self.random.random() < share else None

        def some(share, most=1):
            return tuple(filter(None, (maybe(share, self.living + self.gone) for _ in range(most))))

        for number in range(1, self.size + 1):
            parent = maybe(0.45, range(1, self.size + (1 if table.on_delete else 5)))
            table.rows.append({
                "id": number, "a": some(0.55, 3 if table.shape == "list" else 1), "b": some(0.2),
                "zone": halves(parent or 0)[0], "parent": parent, "flag": self.random.randint(0, 1),
                "name": "someone", "note": maybe(0.2, [f"s{number}"]),
                "heir": maybe(0.9, self.living * 4 + self.gone[:3])})
        # Every target must show a living key, or it would be held as unproven.
        table.rows += [{"id": self.size + 6 + flag, "a": (self.living[0],), "b": (self.living[0],),
                        "zone": 1, "parent": None, "flag": flag, "name": "someone", "note": None,
                        "heir": None} for flag in (0, 1)]

    def subject_settings(self):
        return {"key": self.key_type, **({"match": f"*{self.mark}*"} if self.mark else {})}

    def build(self, database):
        key = {"uuid": database.uuid_type, "integer": "bigint", "text": "text"}[self.key_type]
        script = [line for table in self.tables for line in table.create(database.engine, key)]
        last = [f"ALTER TABLE {table.name} ADD {table.reference()}" for table in self.tables
                if table.on_delete and database.engine == "postgres"]
        for table in self.tables:
            rows, references = table.insert(database)
            script.append(rows)
            last += references
        script.append(f"CREATE TABLE profiles (id {key} PRIMARY KEY)")
        database.execute("; ".join(script + last))
        database.insert("profiles", self.living)

    def arrange(self, sweep, database, page_size, **settings):
        self.build(database)
        sweep.catalog["page_size"] = page_size
        sweep.subject(database.truth(), **self.subject_settings())
        sweep.store("app",
                    database.store(*(target.settings() for target in self.targets), **settings))

    def on(self, table, *actions):
        return [target for target in self.targets
                if target.table is table and (not actions or target.action in actions)]

    def is_absent(self, key):
        return key in self.gone and self.mark in str(key)

    def is_retained(self, table, row):
        return any(kept.values(row) for kept in self.on(table, "retain"))

    def has_children(self, parent, row):
        return any(row["id"] in child.values(other) and not child.is_done(other)
                   for child in self.targets
                   if child.action != "retain" and self.follows(child, parent)
                   for other in child.table.rows)

    def listed(self, target):
        """The values that a walk of the target finds, each as often as it has a row."""
        return [value for row in target.table.rows for value in target.values(row)
                if (not target.is_done(row) or not target.via and self.has_children(target, row))
                and not (target.via and self.is_retained(target.table, row))]

    def dangling(self, target):
        parents = {row["id"] for row in target.table.parent.rows}
        return [value for value in self.listed(target)
                if "dangling" in target.extras and value not in parents]

    def candidates(self):
        """Who passes the guards, and whether those hold anyone."""
        found, reviewed, blocked = set(), set(), False
        for target in self.targets:
            if not target.via and (target.action != "retain" or "review" in target.extras):
                absent = set(filter(self.is_absent, self.listed(target)))
                (reviewed if "review" in target.extras else found).update(absent)
            elif target.extras.get("dangling") == "erase" and "review" not in target.extras:
                values = set(self.dangling(target))
                no_living_key = bool(values) and values == set(self.listed(target))
                found |= set() if no_living_key else {(target, value) for value in values}
                blocked |= no_living_key
        return found - reviewed, blocked or bool(reviewed)

    def follows(self, child, parent):
        if not child.via or parent.table is not child.table.parent:
            return False
        if child.action == "retain" or parent.action == "delete":
            return True
        others = [other for other in self.on(parent.table) if other is not child]
        return parent is not child and parent.action != "retain" and not any(
            other.action == "delete" or other.destroys and parent.action == "unlink"
            and other.column != parent.column for other in others)

    def reach(self, subjects):
        """For each target, the ids of the rows that it matches."""
        def has_value(target, row, values):
            return target.values(row) & values or target.via and any(
                (target, value) in subjects for value in target.values(row)
                if not self.is_retained(target.table, row))

        followed = {target: set() for target in self.targets}
        while True:
            before = sum(map(len, followed.values()))
            for target in self.targets:
                values = subjects if not target.via else set().union(
                    *(ids for parent, ids in followed.items() if self.follows(target, parent)))
                followed[target] = {row["id"] for row in target.table.rows
                                    if has_value(target, row, values)
                                    and not (target.via and target.is_done(row))}
            if sum(map(len, followed.values())) == before:
                return {target: {row["id"] for row in target.table.rows
                                 if row["id"] in ids and not target.is_done(row)}
                        for target, ids in followed.items()}

    def matching(self, table, row, found, *actions):
        return [target for target in self.on(table, *actions) if row["id"] in found[target]]

    def names_stranger(self, table, row, batch):
        return any(other.values(row) - batch for other in self.on(table) if not other.via)

    def harms(self, target, row, batch, found):
        """Whether applying the target to the row would touch what is not the batch's to erase."""
        table = target.table
        deleting = self.matching(table, row, found, "delete")
        if any(kept.values(row) and (target.action == "delete" or target.via and target.destroys
                                     or kept.column == target.column and target.action != "scrub")
               for kept in self.on(table, "retain")):
            return True
        shares = target.action == "unlink" or (target.column, table.shape) == ("a", "list")
        on_trust = target.via and target.destroys or shares and any(
            child.destroys and self.follows(child, target) for child in self.targets)
        if on_trust and not target.takes_others and self.names_stranger(table, row, batch) \
                and all(other.via and not other.takes_others for other in deleting):
            return True
        if target.bequeaths and not deleting and self.is_absent(row["heir"]):
            return True
        return target.action == "delete" and any(
            self.stands_in_the_way(child, other, found) for child in self.tables
            if child.parent is table and child.on_delete
            for other in child.rows if other["parent"] == row["id"])

    def stands_in_the_way(self, table, row, found):
        if any(target.via or target.action == "delete"
               for target in self.matching(table, row, found, "delete", "unlink", "anonymize")):
            return False
        return table.on_delete != "SET NULL" or any(
            kept.via and kept.values(row) for kept in self.on(table, "retain"))

    def held(self, batch):
        found = self.reach(batch)
        return {subject for subject in batch for target, ids in self.reach({subject}).items()
                for row in target.table.rows if row["id"] in ids
                and ("review" in target.extras
                     or target.action != "retain" and self.harms(target, row, batch, found))}

    def is_of_others(self, table, row, batch, found):
        changing = self.matching(table, row, found, "delete") \
            or self.matching(table, row, found, "unlink", "anonymize", "scrub")
        return bool(changing) and changing[0].via and self.names_stranger(table, row, batch) \
            and any(target.takes_others for target in self.matching(table, row, found)) \
            and all(target.via for target in self.matching(table, row, found, "delete"))

    def outcome(self):
        candidates, blocked = self.candidates()
        batch = set(candidates)
        while held := self.held(batch):
            batch -= held
        found = self.reach(batch)
        deleted = {table.name: set().union(*(found[target] for target in self.on(table, "delete")))
                   for table in self.tables}
        outcome = Outcome(
            left={table.name: [] for table in self.tables}, erased=sum(map(len, deleted.values())),
            others=sum(self.is_of_others(table, row, batch, found)
                       for table in self.tables for row in table.rows),
            dangling=sum(len(self.dangling(target)) for target in self.targets),
            held=blocked or batch != candidates)
        for table in self.tables:
            for row in (dict(row) for row in table.rows if row["id"] not in deleted[table.name]):
                updates = self.matching(table, row, found, "unlink", "anonymize", "scrub")
                outcome.erased += bool(updates)
                for target in updates:
                    target.apply(row, batch)
                if table.on_delete == "SET NULL" and row["parent"] in deleted[table.parent.name]:
                    row["parent"] = None
                outcome.left[table.name].append(table.stored(row))
        return outcome


def large_case(seed):
    """One whose only orphan can go, and has more rows than a piece takes."""
    for attempt in itertools.count():
        case = Case(f"large {seed} {attempt}", rows=160, gone=1)
        if any(target.via for target in case.targets) and not any(
                "dangling" in target.extras for target in case.targets):
            outcome = case.outcome()
            if not outcome.held and outcome.erased > 50:
                return case, outcome
