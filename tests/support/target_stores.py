"""One way to fill and read a target of any store type."""
import itertools
import json
import os
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from .server import HOST, free_port

_serials = itertools.count(1)


class TargetStore:
    """A store with one target. Subclasses give `settings`, `add` and `keys`."""

    def add(self, keys):
        """Adds a row for each key; a key may repeat."""
        raise NotImplementedError

    def keys(self):
        """The key of every row, as text."""
        raise NotImplementedError

    def contents(self):
        return Counter(self.keys())

    @contextmanager
    def unreachable(self):
        """Meanwhile, `settings` name a port of the test's own on which nothing listens."""
        url = self.settings["url"]
        self.settings["url"] = url.replace(f"{HOST}:{self.server.port}", f"{HOST}:{free_port()}")
        yield
        self.settings["url"] = url


@contextmanager
def _moved_away(path):
    path.rename(f"{path}.away")
    yield
    os.rename(f"{path}.away", path)


class TableStore(TargetStore):
    def __init__(self, database, key_type):
        text = "varchar" if database.engine == "trino" else "text"
        column = {"uuid": "{uuid}", "integer": "bigint", "text": text}[key_type]
        self.database = database.create("notes", f"owner {column}, serial integer")
        self.server = getattr(database, "server", None)
        self.settings = database.store({"table": "notes", "column": "owner"})

    def add(self, keys):
        self.database.insert("notes", [(key, next(_serials)) for key in keys])

    def keys(self):
        return self.database.column("SELECT CAST(owner AS varchar) FROM notes")

    def unreachable(self):
        return super().unreachable() if self.server else _moved_away(self.database.path)


class Folder:
    def __init__(self, path):
        path.mkdir()
        self.path = path
        self.connection = {"type": "files", "path": str(path)}

    def add(self, names):
        for name in names:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text("content")

    def names(self):
        return sorted(str(Path(parent, name).relative_to(self.path))
                      for parent, _, names in os.walk(self.path) for name in names)


class RedisDatabase:
    def __init__(self, server, number=3):
        self.server = server
        self.number = number
        self.connection = {"type": "redis", "url": server.url(number)}
        self.call("FLUSHDB")

    def call(self, *words):
        reply = self.server.call(*words, database=self.number)
        assert not isinstance(reply, Exception), reply
        return reply

    def add(self, names):
        self.call("MSET", *(word for name in names for word in (name, "content")))

    def names(self):
        return sorted(name.decode(errors="surrogateescape") for name in self.call("KEYS", "*"))


def pattern_store(holder, *patterns, **settings):
    """A Folder, Bucket or RedisDatabase as a catalog store."""
    return {**holder.connection, "targets": [{"pattern": text} for text in patterns], **settings}


class NamedStore(TargetStore):
    """A bystander, whose name the pattern nearly matches, must outlast every test."""

    def __init__(self, holder, separator):
        self.holder = holder
        self.server = getattr(holder, "server", None)
        self.separator = separator
        self.settings = pattern_store(holder, separator.join(["notes", "{key}", "*"]))
        self.bystander = separator.join(["notes-old", "12", "1"])
        holder.add([self.bystander])
        if isinstance(holder, Folder):
            (holder.path / "notes").mkdir()

    def add(self, keys):
        self.holder.add([self.separator.join(["notes", str(key), str(next(_serials))])
                         for key in keys])

    def keys(self):
        names = self.holder.names()
        names.remove(self.bystander)
        return [name[len("notes/"):name.rindex(self.separator)] for name in names]

    def unreachable(self):
        return super().unreachable() if self.server else _moved_away(self.holder.path)


class SearchStore(TargetStore):
    def __init__(self, server):
        self.server = server
        self.index = server.new_index(filterable=["owner"])
        self.settings = self.index.store("owner")

    def add(self, keys):
        self.index.add({"id": next(_serials), "owner": key} for key in keys)

    def keys(self):
        return [str(document["owner"]) for document in self.index.documents()]


class ServiceStore(TargetStore):
    def __init__(self, path):
        self.path = path
        path.write_text('{"rows": {}}')
        program = Path(__file__).with_name("service.py")
        self.settings = {"type": "command", "lists": True, "exports": True,
                         "argv": [sys.executable, "-IS", str(program), str(path)],
                         "targets": [{"name": "contacts"}]}

    @property
    def state(self):
        return json.loads(self.path.read_text())

    def update(self, **changes):
        self.path.write_text(json.dumps({**self.state, **changes}))

    def add(self, keys):
        self.update(rows=self.contents() + Counter(map(str, keys)))

    def keys(self):
        return Counter(self.state["rows"]).elements()

    @contextmanager
    def unreachable(self):
        self.update(down=True)
        yield
        self.update(down=False)
