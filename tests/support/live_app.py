"""A random application. Each step is one transaction, which gives way at once to any lock."""
import itertools
import sqlite3

import psycopg2

from .live_schema import ANCHOR, EVERYONE, Row, Table, absent

ROW_IDS = 14
MORTALS = [user for user in EVERYONE if user != ANCHOR]
USERS = Table("users", id_type="PRIMARY KEY")
ALIVE_WHERE = "flag = 1"  # 0 is a deleted account that can be restored, and NULL is undecided
STUCK = 2  # the `name` of rows that a trigger refuses to delete


class Session:
    """One connection that stays open; on D1, none."""

    def __init__(self, database):
        self.database = database
        self.connection = None if database.engine == "d1" else database.connect()
        self.rows({"sqlite": "PRAGMA busy_timeout = 0", "postgres": "SET lock_timeout = '5ms'",
                   "d1": "SELECT 1"}[database.engine])

    def rows(self, sql):
        if not self.connection:
            return self.database.rows(sql)
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else []

    def attempt(self, statements, commit=True):
        """Gives whether they went through. They may meet a lock or a constraint."""
        if not self.connection:
            try:
                self.database.execute(";".join(statements))
            except AssertionError as refusal:
                assert "SQLITE_CONSTRAINT" in str(refusal)
                return False
            return True
        try:
            for statement in ["BEGIN", *statements, *["COMMIT"] * commit]:
                self.rows(statement)
        except (sqlite3.Error, psycopg2.Error) as refusal:
            assert any(word in str(refusal) for word in ("lock", "constraint", "stuck")), refusal
            if self.database.engine == "postgres" or self.connection.in_transaction:
                self.rows("ROLLBACK")
            return False
        return True

    def read(self, tables):
        join = "string_agg" if self.database.engine == "postgres" else "group_concat"
        line = " || '|' || ".join(f"coalesce(CAST({name} AS text), '')" for name in Row._fields)
        [texts] = self.rows("SELECT " + ", ".join(f"(SELECT {join}({line}, ';') FROM {table.name})"
                                                  for table in tables))
        rows = [[Row(*map(table.parse, Row._fields, line.split("|")))
                 for line in (text.split(";") if text else [])]
                for table, text in zip(tables, texts)]
        return {table.name: {row.uid: row for row in found} for table, found in zip(tables, rows)}

    def close(self):
        if self.connection:
            self.connection.close()


class Application:
    def __init__(self, random, schema, database, accounts):
        """`accounts` has the truth, and may be `database`."""
        self.random = random
        self.schema = schema
        self.engine = database.engine
        self.writer, self.reader = Session(database), Session(database)
        self.accounts = self.writer if accounts is database else Session(accounts)
        self.uids = itertools.count(1)
        self.extras = {}  # what migrations have added, each with the statement that removes it
        self.holding = False
        self.doomed = set()  # during a command, the steps aim at the rows that it is erasing
        self._build(database, accounts)

    def close(self):
        for session in {self.writer, self.reader, self.accounts}:
            session.close()

    def _build(self, database, accounts):
        if self.engine == "sqlite":
            journal = self.random.choice(["WAL", "WAL", "DELETE"])
            database.execute(f"PRAGMA journal_mode = {journal}")
        accounts.execute(USERS.definition())
        accounts.execute(";".join(self._insert(USERS, id=user, flag=1) for user in EVERYONE))
        script = [table.definition() for table in (*self.schema.tables, self.schema.audit)]
        script += [self._insert(table, id=number, a=ANCHOR, b=ANCHOR, parent=number - 1 or None)
                   for table in (*self.schema.tables, self.schema.audit) for number in (1, 2)]
        database.execute(";".join(script))

    def fill(self):
        for _ in range(6 * len(self.schema.tables)):
            self.writer.attempt(self._write(self.state()))

    def state(self):
        tables = [*self.schema.tables, self.schema.audit]
        tables += [Table("extra")] * ("extra" in self.extras)
        if self.accounts is self.writer:
            return self.reader.read([*tables, USERS])
        return {**self.reader.read(tables), **self.accounts.read([USERS])}

    def _insert(self, table, **values):
        values = {"uid": next(self.uids), "name": 1, **values}
        given = {name: table.literal(name, value) for name, value in values.items()
                 if value is not None}
        return f"INSERT INTO {table.name} ({', '.join(given)}) VALUES ({', '.join(given.values())})"

    def _maybe(self, share, values):
        return self.random.choice(values) if values and self.random.random() < share else None

    def _aimed(self, rows):
        rows = sorted(row for row in rows if row.id > 2)
        doomed = [row for row in rows if row.uid in self.doomed]
        return doomed if doomed and self.random.random() < 0.8 else rows

    def _user(self):
        return self.random.choice(MORTALS)

    def _second_key(self, table):
        if table.shape("b") == "list":
            return tuple(self._user() for _ in range(self.random.choice([0, 0, 0, 1, 2, 3])))
        return self._maybe(0.12, MORTALS)

    def _heir(self):
        return self._maybe(0.85, [ANCHOR] * 9 + MORTALS)

    def _write(self, state, user=None):
        """Mostly under a parent of the same user, but also of others, and of none that is left."""
        table = self.random.choice(self.schema.tables)
        free = sorted(set(range(3, ROW_IDS + 1)) - {row.id for row in state[table.name].values()})
        via = [target for target in self.schema.on(table) if target.via]
        parent = self._maybe(0.3 if table.parent is table or user else 0.85,
                             self._aimed(state[table.parent.name].values()))
        shared = self.doomed or any("others" in target.extras for target in via)
        faithful = parent and self.random.random() < (0.6 if shared else 0.93)
        owner = user or (parent.a if faithful else self._user())
        late = None if table.on_delete else self._maybe(
            0.7 if any(target.erases_dangling for target in via) else 0.3, range(3, ROW_IDS + 1))
        # A parent may come just as its children are erased for lack of it.
        awaited = sorted({row.parent for child in self.schema.tables if child.parent is table
                          for row in state[child.name].values()
                          if row.uid in self.doomed and row.parent in free})
        if not free:
            return self._remove(state)
        zone = parent.zone if parent and self.random.random() < 0.9 else self.random.randint(1, 2)
        return [self._insert(table, zone=zone, heir=self._heir(),
                             id=self._maybe(0.5, awaited) or self.random.choice(free),
                             flag=self.random.randint(0, 1),
                             a=owner if user or self.random.random() < 0.8 else None,
                             b=self._second_key(table),
                             parent=parent.id if parent else late,
                             name=STUCK if self.random.random() < 0.1 else 1)]

    def _some_row(self, state):
        tables = {uid: table for table in self.schema.tables for uid in state[table.name]}
        row = self._maybe(1, self._aimed(state[table.name][uid]
                                         for uid, table in tables.items()))
        return (tables[row.uid], row.uid) if row else (self.schema.tables[0], 0)

    def _remove(self, state):
        return ["DELETE FROM {.name} WHERE uid = {}".format(*self._some_row(state))]

    def _edit(self, state):
        table, uid = self._some_row(state)
        changes = ["flag = 1 - flag", "flag = flag", f"a = {table.literal('a', self._user())}",
                   "parent = NULL"]
        targets = self.schema.on(table)
        if any(target.action == "scrub" for target in targets):
            changes += ["note = NULL", "note = uid"]
        if any(target.bequeaths for target in targets):
            changes += [f"heir = {self._heir() or 'NULL'}"] * 2
        if table.shape("b") == "list" and any(target.column == "b" for target in targets):
            changes += [f"b = {table.literal('b', self._second_key(table))}"] * 2
        return [f"UPDATE {table.name} SET {self.random.choice(changes)} WHERE uid = {uid}"]

    def _leave(self, state):
        change = self.random.choice(["DELETE FROM users"] * 6 + ["UPDATE users SET flag = 0"] * 5
                                    + ["UPDATE users SET flag = NULL"])
        owners = [user for user in MORTALS
                  if user not in absent(state) and self.schema.reach(state, user)]
        return [f"{change} WHERE id = {self._maybe(0.9, owners) or self._user()}"]

    def _arrive(self, state):
        """Restores an account, or gives a newcomer an old id and a first row."""
        flags = {row.id: row.flag for row in state["users"].values()}
        away = [user for user in MORTALS if flags.get(user) != 1]
        wanted = [user for user in away if self.doomed and self.schema.reach(state, user)]
        user = self.random.choice(wanted or away or [ANCHOR])
        if user in flags:
            return [f"UPDATE users SET flag = 1 WHERE id = {user}"]
        first = self._write(state, user) if self.accounts is self.writer else []
        return [self._insert(USERS, id=user, flag=1), *first]

    def _trigger(self, name, table, timing, condition, action):
        if self.engine != "postgres":
            return ([f"CREATE TRIGGER {name} {timing} DELETE ON {table} WHEN {condition} "
                     f"BEGIN {action}; END"], f"DROP TRIGGER {name}")
        return ([f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS "
                 f"$$ BEGIN {action}; RETURN old; END $$",
                 f"CREATE TRIGGER {name} {timing} DELETE ON {table} FOR EACH ROW "
                 f"WHEN ({condition}) EXECUTE FUNCTION {name}()"], f"DROP FUNCTION {name} CASCADE")

    def _addition(self, name, state):
        table = self.random.choice(self.schema.tables)
        if name == "extra":
            extra = Table("extra", self.schema.tables[0], "CASCADE")
            rows = [self._insert(extra, id=row.id, a=ANCHOR, parent=row.id)
                    for row in state[extra.parent.name].values()]
            return [extra.definition(), *rows], "DROP TABLE extra"
        if name == "copying":
            owner = table.owner_sql("old")
            return self._trigger(name, table.name, "AFTER", f"{owner} IS NOT NULL",
                                 f"INSERT INTO audit (uid, id, a) VALUES (-old.uid, 3, {owner})")
        if name == "refusing":
            refusal = "RAISE 'stuck'" if self.engine == "postgres" \
                else "SELECT RAISE(ABORT, 'stuck')"
            return self._trigger(name, table.name, "BEFORE", f"old.name = {STUCK}", refusal)
        if name == "widened":
            return ([f"ALTER TABLE {table.name} ADD spare integer"],
                    f"ALTER TABLE {table.name} DROP spare")
        return [f"CREATE INDEX {name} ON {table.name} (a)"], f"DROP INDEX {name}"

    def migrate(self, state, name=None):
        name = name or self.random.choice(["extra", "extra", "copying", "refusing", "widened",
                                           "indexed", "rewritten"])
        if name == "rewritten" and self.engine == "postgres":
            table = self.random.choice(self.schema.tables).name
            self.writer.attempt([f"ALTER TABLE {table} ALTER flag TYPE integer USING flag + 0"])
        elif name in self.extras:
            if self.writer.attempt([self.extras[name]]):
                del self.extras[name]
        else:
            statements, removal = self._addition(name, state)
            if self.writer.attempt(statements):
                self.extras[name] = removal

    def step(self, state, in_command):
        """No program can see an account come back to another database after its last question."""
        apart = self.accounts is not self.writer
        self.doomed = {uid for subject in absent(state) | self.schema.dangling(state) if in_command
                       for _, uid in self.schema.reach(state, subject)}
        [action] = self.random.choices(
            [self._write, self._edit, self._remove, self._leave, self._arrive, self.migrate],
            [5, 5, 0.5, 1, 0 if apart else 2, 2] if in_command else [9, 1, 0.5, 4, 4, 0.7])
        if action == self.migrate:
            return self.migrate(state)
        session = self.accounts if action in (self._leave, self._arrive) else self.writer
        holds = in_command and session is self.writer and self.engine != "d1" \
            and self.random.random() < 0.4
        self.holding = session.attempt(action(state), commit=not holds) and holds

    def commit(self):
        """Ends the transaction that a step left open. In SQLite a reader may be in the way."""
        try:
            self.writer.rows("COMMIT")
            self.holding = False
        except sqlite3.OperationalError as refusal:
            assert "locked" in str(refusal)

    def is_awaited(self):
        return self.engine == "postgres" and bool(self.reader.rows(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
            "AND wait_event_type = 'Lock'"))
