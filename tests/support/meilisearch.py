"""Meilisearch and its indexes."""
import itertools
import json

from . import conda
from .client import exchange
from .server import HOST, Server, wait_until

MASTER_KEY = "test-master-key-0123456789"


class Meilisearch(Server):
    def __init__(self):
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"
        self._numbers = itertools.count(1)

    def command(self):
        return [conda.prefix("meilisearch") / "bin/meilisearch", "--no-analytics", "--http-addr",
                f"{HOST}:{self.port}", "--master-key", MASTER_KEY, "--log-level", "WARN"]

    def call(self, method, path, value=None):
        """Waits for the task, if the call starts one."""
        status, _, body = exchange(
            self.port, method, path,
            {"Authorization": f"Bearer {MASTER_KEY}", "Content-Type": "application/json"},
            None if value is None else json.dumps(value))
        assert status < 300, body
        reply = json.loads(body)
        if status == 202:
            wait_until(lambda: self._succeeded(reply["taskUid"]), "a task", 600)
        return reply

    def _succeeded(self, number):
        task = self.call("GET", f"/tasks/{number}")
        assert task["status"] != "failed", task
        return task["status"] == "succeeded"

    def new_index(self, filterable=()):
        index = Index(self, f"index-{next(self._numbers)}")
        self.call("POST", "/indexes", {"uid": index.name, "primaryKey": "id"})
        self.call("PUT", f"{index.path}/settings/filterable-attributes", list(filterable))
        return index


class Index:
    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.path = f"/indexes/{name}"

    def store(self, *fields, **settings):
        return {"type": "meilisearch", "url": self.server.url, "token": MASTER_KEY,
                "targets": [{"index": self.name, "field": field} for field in fields], **settings}

    def add(self, documents):
        self.server.call("POST", f"{self.path}/documents", list(documents))

    def documents(self):
        return self.server.call("GET", f"{self.path}/documents?limit=100000")["results"]
