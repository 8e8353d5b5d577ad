"""A random application over linked stores. Each step gives way at once to any lock."""
import itertools
import os
import shutil

from .database import SqliteDatabase
from .live_app import Session
from .live_linked import FILES, MARK, TABLES, Row, file_row, key_of, tidy

ANCHOR = 1  # never leaves, and has a row in every table
MOST_TENANTS = 3
MOUNTS = ["mail", "tenants", FILES]


class Application:
    """The program reaches each of MOUNTS through a link, so that it can be taken away."""

    def __init__(self, chance, catalog, folder, app, accounts):
        self.chance = chance
        self.catalog = catalog
        self.folder = folder
        self.numbers = itertools.count(ANCHOR + 1)
        self.living, self.gone, self.away = {ANCHOR}, set(), set()
        self.sessions = {}
        for name in MOUNTS:
            (folder / "disk" / name).mkdir(parents=True)
            (folder / name).symlink_to(f"disk/{name}")
        self.uploads = folder / "disk" / FILES
        self.accounts = Session(accounts.create("accounts", "id integer PRIMARY KEY", [ANCHOR]))
        self.anchors = {kind: self._new_value(kind) for kind in ("file", "folder", "address")}
        self._open("app", "app", self._build(app, "app"))
        mail = SqliteDatabase(folder / "disk/mail/mail.db")
        self._open("mail", "mail", self._build(mail, "mail"))
        for kind in "file", "folder":
            self._write_child(kind, self.anchors[kind])
        self.add_tenant(set())

    def close(self):
        for session in self.accounts, *(session for _, session in self.sessions.values()):
            session.close()

    def _build(self, database, store):
        for name, table in TABLES.items():
            if table.store == store:
                link = "integer" if table.link == "key" else "text"
                database.create(name, f"uid integer PRIMARY KEY, link {link}, value text", [(
                    next(self.numbers), self.anchors.get(table.link, ANCHOR),
                    self.anchors[table.value])])
        return database

    def _open(self, place, store, database):
        if database.engine == "sqlite" and self.chance.random() < 0.4:
            database.execute("PRAGMA journal_mode = WAL")
        self.sessions[place] = store, Session(database)

    def _places(self, store):
        return [place for place, (own, _) in self.sessions.items() if own == store]

    def state(self):
        rows = set()
        for place, (store, session) in self.sessions.items():
            rows |= {Row(place, *row) for row in session.rows(" UNION ALL ".join(
                f"SELECT '{name}', uid, CAST(link AS text), value FROM {name}"
                for name, table in TABLES.items() if table.store == store))}
        for parent, folders, files in os.walk(self.uploads):
            start = f"{parent}/".removeprefix(f"{self.uploads}/")
            rows |= {file_row(start + name) for name in files or [""] * (not folders)}
        return frozenset(rows)

    def _execute(self, place, statement, *values):
        session = self.sessions[place][1]
        return session.attempt([statement.format(*map(session.database.literal, values))])

    def _new_value(self, kind):
        name = f"{MARK}-{next(self.numbers)}"
        return {"file": f"{name}.jpg", "folder": name, "address": f"{name}@example.org"}[kind]

    def _write_child(self, kind, value):
        if kind == "address":
            for table in "subscribers", "invites":
                if self.chance.random() < 0.7:
                    self._insert(table, value, self._new_pointer("file", set()))
            return
        names = [value] if kind == "file" else [f"{value}/{self._new_value('file')}" for _ in "12"]
        for name in names:
            path = self.uploads / tidy(name)
            path.parent.mkdir(exist_ok=True)
            path.touch()

    def _insert(self, table, link, value):
        place = self.chance.choice(self._places(TABLES[table].store))
        self._execute(place, f"INSERT INTO {table} VALUES ({{}}, {{}}, {{}})", next(self.numbers),
                      link, value)

    def _pick(self, rows, state):
        """Mostly one that is about to be erased, if there is any."""
        rows = sorted((row for row in rows if key_of(row) != ANCHOR
                       and row.link != self.anchors["address"]), key=repr)
        doomed = self.catalog.data_of(self.gone, state)
        aimed = [row for row in rows if row in doomed] if self.chance.random() < 0.6 else []
        return self.chance.choice(aimed or rows or [None])

    def _shared_value(self, kind, state):
        if kind == "file":  # perhaps one in a folder
            row = self._pick((row for row in state if row.table == FILES
                              and not row.link.endswith("/")), state)
            return row and "./" * (self.chance.random() < 0.15) + row.link
        row = self._pick((row for row in state if row.value and TABLES[row.table].value == kind),
                         state)
        respelt = kind == "address" and self.chance.random() < 0.25
        return row and (row.value.replace("example", "Example") if respelt else row.value)

    def _new_pointer(self, kind, state):
        """Someone else's value, or a new one whose children are written first, or none."""
        shared = self.chance.random() < 0.35 and self._shared_value(kind, state)
        if shared or self.chance.random() < 0.1:
            return shared or None
        value = self._new_value(kind)
        self._write_child(kind, value)
        return value

    def add_pointer(self, state, user=None):
        """A session may outlive its account."""
        late = self.gone and self.chance.random() < 0.3
        user = user or self.chance.choice(sorted(self.gone if late else self.living))
        table = self.chance.choice([name for name in TABLES if TABLES[name].link == "key"])
        self._insert(table, user, self._new_pointer(TABLES[table].value, state))

    def take_value(self, state):
        """Someone who stays comes to share what is about to be erased."""
        doomed = self.catalog.data_of(self.gone, state, state)
        if row := self._pick((row for row in doomed if self.catalog.points(row)
                              and self.catalog.children(row, doomed)), state):
            self._insert(self.chance.choice(
                [name for name, table in TABLES.items()
                 if table.link == "key" and table.value == TABLES[row.table].value]),
                self.chance.choice(sorted(self.living)), row.value)

    def change_pointer(self, state):
        if row := self._pick((row for row in state if row.table != FILES), state):
            self._execute(row.place, f"UPDATE {row.table} SET value = {{}} WHERE uid = {row.uid}",
                          self._new_pointer(TABLES[row.table].value, state))

    def remove_row(self, state):
        if row := self._pick((row for row in state if row.table != FILES), state):
            self._execute(row.place, f"DELETE FROM {row.table} WHERE uid = {row.uid}")

    def add_child(self, state):
        if row := self._pick((row for row in state if row.value), state):
            self._write_child(TABLES[row.table].value, row.value)

    def sign_up(self, state):
        user = next(self.numbers)
        if self.accounts.attempt([f"INSERT INTO accounts VALUES ({user})"]):
            self.living.add(user)
            for _ in range(self.chance.randint(1, 4)):
                self.add_pointer(state, user)

    def leave(self, state):
        user = self.chance.choice(sorted(self.living - {ANCHOR}) or [None])
        if user and self.accounts.attempt([f"DELETE FROM accounts WHERE id = {user}"]):
            self.living.remove(user)
            self.gone.add(user)

    def add_tenant(self, state):
        """It appears whole, and may bring rows of anyone's."""
        if len(self._places("tenants")) == MOST_TENANTS:
            return
        place = f"tenant-{next(self.numbers)}"
        draft = self._build(SqliteDatabase(self.folder / "disk/draft"), "tenants")
        for table, links in (("notes", sorted(self.living | self.gone)),
                             ("invites", [self._shared_value("address", state)] * 2)):
            draft.insert(table, [(next(self.numbers), link, self._new_pointer("file", state))
                                 for link in links if link and self.chance.random() < 0.3])
        path = draft.path.rename(self.folder / f"disk/tenants/{place}.db")
        self._open(place, "tenants", SqliteDatabase(path))

    def remove_tenant(self, state):
        if len(self._places("tenants")) > 1:
            place = self.chance.choice(self._places("tenants"))
            self.sessions.pop(place)[1].close()
            for path in sorted(self.folder.glob(f"disk/tenants/{place}.db*")):
                path.unlink()

    def step(self, state, in_command):
        actions = {self.add_pointer: 6, self.change_pointer: 3, self.remove_row: 0.5,
                   self.take_value: 6 if in_command else 0.5, self.add_child: 2,
                   self.add_tenant: 0.7, self.remove_tenant: 0.4,
                   self.sign_up: 0.5 if in_command else 4, self.leave: 0.5 if in_command else 4}
        self.chance.choices(list(actions), list(actions.values()))[0](state)

    def take_away(self, name):
        """An unmounted volume may leave an empty folder behind."""
        self.away.add(name)
        (self.folder / name).unlink()
        if self.chance.random() < 0.5:
            (self.folder / name).mkdir()

    def bring_back(self):
        for name in self.away:
            shutil.rmtree(self.folder / name, ignore_errors=True)
            (self.folder / name).symlink_to(f"disk/{name}")
        self.away = set()

    def correct_values(self, state):
        """A value with a dot for a folder holds its subject."""
        for row in state:
            if row.value and row.value != tidy(row.value):
                assert self._execute(row.place, f"UPDATE {row.table} SET value = {{}} "
                                     f"WHERE uid = {row.uid}", tidy(row.value))
